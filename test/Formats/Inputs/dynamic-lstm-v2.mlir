!weights = !quant.uniform<i8<-127:127>:f32:1, {0.0019842518959194422,0.0029763306956738234,0.0075001157820224762,0.0063070864416658878,0.010158260352909565,0.0045000691898167133,0.0055336826480925083,0.0025000001769512892}>
!weights1 = !quant.uniform<i8<-127:127>:f32:1, {0.0059527559205889702,0.0089368969202041626,0.0054348669946193695,0.0025000001769512892,0.0020157480612397194,0.0058248033747076988,0.0020157480612397194,0.013873733580112457}>
module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, dynamic = true, level = "tensor", mode = "affine"}, clustering_methods = [], effort = "fast", fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, method = "WChAMultiZeropoint", min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, pack_weights = false, propagation = "propagate", refine = {bias = true, flat_tails = true, rounding = true, weight_scales = true}, saturation_guard = true, strict = false, target = "onnxruntime", version = 2 : i64, weight_only = false, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 32 : i64, level = "channel", mode = "symmetric"}}, net.stage = "quantized", net.version = 2 : i64} {
  func.func @main(%arg0: tensor<3x1x2xf32> {net.name = "x"}) -> tensor<1x1x2xf32> {
    %0 = net.constant dense<[[[126, -63], [-84, -42], [125, 0], [10, -119], [80, 43], [125, 0], [79, 34], [125, -25]]]> : tensor<1x8x2xi8> as tensor<1x8x2x!weights>
    %1 = net.dequantize %0 : tensor<1x8x2x!weights> -> tensor<1x8x2xf32>
    %2 = net.constant dense<[[[-126, 84], [-105, -14], [-23, -92], [125, -50], [-93, 124], [-43, 118], [93, -124], [-72, -45]]]> : tensor<1x8x2xi8> as tensor<1x8x2x!weights1>
    %3 = net.dequantize %2 : tensor<1x8x2x!weights1> -> tensor<1x8x2xf32>
    %4:3 = net.recurrent "cell" lstm forward %arg0, %1, %3 {activations = ["Sigmoid", "Tanh", "Tanh"], net.dynamic} : (tensor<3x1x2xf32>, tensor<1x8x2xf32>, tensor<1x8x2xf32>) -> (tensor<3x1x1x2xf32>, tensor<1x1x2xf32>, tensor<1x1x2xf32>)
    return %4#1 : tensor<1x1x2xf32>
  }
}

