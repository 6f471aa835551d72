!bias = !quant.uniform<i32:f32:0, {1.5439247363246977E-4,3.0878494726493955E-4}>
!weights = !quant.uniform<i8<-127:127>:f32:1, {0.0078740157186985015,0.015748031437397003}>
!weights1 = !quant.uniform<i8<-127:127>:f32:0, {0.0078740157186985015,0.015748031437397003}>
module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, level = "tensor", mode = "affine"}, custom_quantization_configs = {left = {activation_bits = 16 : i64}}, fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], max_percentile = {percentile = 9.999000e-01 : f64}, method = "WChAMultiZeropoint", min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, mode = "Max", propagation = "propagate", target = "onnxruntime", version = 1 : i64, weight_only = false, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 32 : i64, level = "channel", mode = "symmetric"}}, net.stage = "quantized", net.version = 1 : i64} {
  func.func @main(%arg0: tensor<1x2xf32> {net.name = "x"}) -> (tensor<1x2xf32>, tensor<1x2xf32>) {
    %0 = net.quantize %arg0 : tensor<1x2xf32> -> tensor<1x2x!quant.uniform<u8:f32, 0.019607843831181526:102>>
    %1 = net.constant dense<[[127, -32], [32, 127]]> : tensor<2x2xi8> as tensor<2x2x!weights>
    %2 = net.constant dense<[3238, -3238]> : tensor<2xi32> as tensor<2x!bias>
    %3 = net.matmul "first" %0, %1, %2 clamp [0.0, 6.0] fused ["relu6"] : (tensor<1x2x!quant.uniform<u8:f32, 0.019607843831181526:102>>, tensor<2x2x!weights>, tensor<2x!bias>) -> tensor<1x2x!quant.uniform<u8:f32, 0.018627451732754707>>
    %4 = net.dequantize %3 : tensor<1x2x!quant.uniform<u8:f32, 0.018627451732754707>> -> tensor<1x2xf32>
    %5 = net.tanh "tanh" %4 {net.float_reason = "target 'onnxruntime' has no integer kernel for net.tanh"} : tensor<1x2xf32>
    %6 = net.quantize %5 : tensor<1x2xf32> -> tensor<1x2x!quant.uniform<u8:f32, 0.0039209816604852676>>
    %7 = net.add "sum" %3, %6 : (tensor<1x2x!quant.uniform<u8:f32, 0.018627451732754707>>, tensor<1x2x!quant.uniform<u8:f32, 0.0039209816604852676>>) -> tensor<1x2x!quant.uniform<u8:f32, 0.022548431530594826>>
    %8 = net.requantize %7 : tensor<1x2x!quant.uniform<u8:f32, 0.022548431530594826>> -> tensor<1x2x!quant.uniform<u16:f32, 8.7737091234885156E-5>>
    %9 = net.constant dense<[[127, -32], [32, 127]]> : tensor<2x2xi8> as tensor<2x2x!weights>
    %10 = net.matmul "left" %8, %9 : (tensor<1x2x!quant.uniform<u16:f32, 8.7737091234885156E-5>>, tensor<2x2x!weights>) -> tensor<1x2xf32>
    %11 = net.constant dense<[[127, -64], [16, 127]]> : tensor<2x2xi8> as tensor<2x2x!weights1>
    %12 = net.matmul "right" %7, %11 transposed : (tensor<1x2x!quant.uniform<u8:f32, 0.022548431530594826>>, tensor<2x2x!weights1>) -> tensor<1x2xf32>
    %13 = net.sigmoid "tail" %12 {net.float_reason = "no quantized node reads the result"} : tensor<1x2xf32>
    return %10, %13 : tensor<1x2xf32>, tensor<1x2xf32>
  }
}

