module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, dynamic = false, level = "tensor", mode = "affine"}, clustering_methods = [], cpu = "vnni", effort = "fast", fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], goal = {speed = false}, histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], inputs = [], keep_signature = false, leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, method = "WChAMultiZeropoint", min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, outputs = [], pack_weights = false, propagation = "propagate", refine = {bias = true, flat_tails = true, rounding = true, weight_scales = true}, saturation_guard = true, strict = false, target = "onnxruntime", version = 3 : i64, weight_only = true, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 32 : i64, level = "channel", mode = "symmetric"}, wide_share = 0 : i64}, net.stage = "quantized", net.version = 3 : i64} {
  func.func @main(%arg0: tensor<1xi64>) -> tensor<1x8xf32> {
    %0 = net.constant dense<[[127, 1, 2, 3, 4, 5, 6, 7], [127, 1, 2, 3, 4, 5, 6, 7]]> : tensor<2x8xi8>
    %1 = net.gather "words" %0, %arg0 axis 0 : (tensor<2x8xi8>, tensor<1xi64>) -> tensor<1x8xi8>
    %2 = net.constant dense<[[1.000000e+00], [2.000000e+00]]> : tensor<2x1xf32>
    %3 = net.gather "words.scales" %2, %arg0 axis 0 : (tensor<2x1xf32>, tensor<1xi64>) -> tensor<1x1xf32>
    %4 = net.cast "words.steps" %1 : tensor<1x8xi8> -> tensor<1x8xf32>
    %5 = net.mul "words.scaled" %4, %3 : (tensor<1x8xf32>, tensor<1x1xf32>) -> tensor<1x8xf32>
    return %5 : tensor<1x8xf32>
  }
}

