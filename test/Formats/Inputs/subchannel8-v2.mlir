!weights = !quant.uniform<i8<-127:127>:f32:{0:16, 1:1}, {{0.00892913435, 0.0056732283}, {0.0104350401, 0.0104350401}}>
module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, level = "tensor", mode = "affine"}, clustering_methods = [], cross_layer = true, effort = "fast", fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, pack_weights = false, propagation = "propagate", refine = {bias = true, flat_tails = true, rounding = true, weight_scales = true}, saturation_guard = true, strict = false, target = "onnxruntime", version = 2 : i64, weight_only = true, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 16 : i64, level = "block", mode = "symmetric"}}, net.expand_weights, net.stage = "quantized", net.version = 2 : i64} {
  func.func @main(%arg0: tensor<2xi64> {net.name = "ids"}) -> tensor<2x2xf32> {
    %0 = net.constant dense_resource<table.quantized_table> : tensor<3x32xi8>
    %1 = net.gather "table" %0, %arg0 axis 0 : (tensor<3x32xi8>, tensor<2xi64>) -> tensor<2x32xi8>
    %2 = net.constant dense<[[0.0093503939], [0.00787401571], [0.00885826815]]> : tensor<3x1xf32>
    %3 = net.gather "table.scales" %2, %arg0 axis 0 : (tensor<3x1xf32>, tensor<2xi64>) -> tensor<2x1xf32>
    %4 = net.cast "table.steps" %1 : tensor<2x32xi8> -> tensor<2x32xf32>
    %5 = net.mul "table.scaled" %4, %3 : (tensor<2x32xf32>, tensor<2x1xf32>) -> tensor<2x32xf32>
    %6 = net.constant dense_resource<layer.quantized_weights> : tensor<32x2xi8> as tensor<32x2x!weights>
    %7 = net.matmul "layer" %5, %6 : (tensor<2x32xf32>, tensor<32x2x!weights>) -> tensor<2x2xf32>
    return %7 : tensor<2x2xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      table.quantized_table: "0x0100000007F92107E5144335D8BDDF0081F3BDD8E5EC1435F94ADF142F07D8D1E50DCBF3F8201018D8F8305FB15F573010E85F7F6F5718B10028B1181830B9D8E8B96FE015F25C4E2381002338DD6AB2DD3100710EDDEBC1B9232347D663F25CEBD60E38",
      layer.quantized_weights: "0x0100000007C9B3871C58F99D3192D6378221DD0BF9162ABE4D4231632A4D0787F9BEB316E2D0D00C1242003042368E3C1212121212EEA6FADC36F406D6E800B80CFACA8E"
    }
  }
#-}

