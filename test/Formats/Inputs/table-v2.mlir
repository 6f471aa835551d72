!weights = !quant.uniform<i8<-127:127>:f32:0, {0.0093503938987851143,0.0078740157186985015,0.0088582681491971016}>
!weights1 = !quant.uniform<i8<-127:127>:f32:1, {0.010435040108859539,0.010435040108859539}>
module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, level = "tensor", mode = "symmetric"}, clustering_methods = [], effort = "fast", fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, method = "WChAMulti", min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, pack_weights = false, propagation = "propagate", refine = {bias = true, flat_tails = true, rounding = true, weight_scales = true}, saturation_guard = true, strict = false, target = "tensorrt", version = 2 : i64, weight_only = true, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 32 : i64, level = "channel", mode = "symmetric"}}, net.stage = "quantized", net.version = 2 : i64} {
  func.func @main(%arg0: tensor<2xi64> {net.name = "ids"}) -> tensor<2x2xf32> {
    %0 = net.constant dense_resource<table.quantized_table> : tensor<3x32xi8> as tensor<3x32x!weights>
    %1 = net.dequantize %0 : tensor<3x32x!weights> -> tensor<3x32xf32>
    %2 = net.gather "table" %1, %arg0 axis 0 : (tensor<3x32xf32>, tensor<2xi64>) -> tensor<2x32xf32>
    %3 = net.constant dense_resource<layer.quantized_weights> : tensor<32x2xi8> as tensor<32x2x!weights1>
    %4 = net.matmul "layer" %2, %3 : (tensor<2x32xf32>, tensor<32x2x!weights1>) -> tensor<2x2xf32>
    return %4 : tensor<2x2xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      table.quantized_table: "0x0100000007F92107E5144335D8BDDF0081F3BDD8E5EC1435F94ADF142F07D8D1E50DCBF3F8201018D8F8305FB15F573010E85F7F6F5718B10028B1181830B9D8E8B96FE015F25C4E2381002338DD6AB2DD3100710EDDEBC1B9232347D663F25CEBD60E38",
      layer.quantized_weights: "0x0100000006E2BEBE1830FACA2AC4DC1E9412E206FA0C24DC42242A36242A06BEFADCBE0CE2D0D00C1242003042368E3C1212121212EEA6FADC36F406D6E800B80CFACA8E"
    }
  }
#-}

