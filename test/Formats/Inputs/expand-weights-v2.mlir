!weights = !quant.uniform<i8<-127:127>:f32:1, {0.0080629922449588775,0.016125984489917755}>
module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, level = "tensor", mode = "affine"}, clustering_methods = [], effort = "fast", fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, method = "WChAMultiZeropoint", min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, pack_weights = false, propagation = "propagate", refine = {bias = true, flat_tails = true, rounding = true, weight_scales = true}, saturation_guard = true, strict = false, target = "onnxruntime", version = 2 : i64, weight_only = true, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 32 : i64, level = "channel", mode = "symmetric"}}, net.expand_weights, net.onnx = {opsets = {ai.onnx = 13 : i64}}, net.stage = "quantized", net.version = 2 : i64} {
  func.func @main(%arg0: tensor<1x2xf32>) -> tensor<1x2xf32> {
    %0 = net.neg "flip" %arg0 {net.float_reason = "'weight_only' is set, and there are no weights"} : tensor<1x2xf32>
    %1 = net.constant dense<[[124, -31], [31, 124]]> : tensor<2x2xi8> as tensor<2x2x!weights>
    %2 = net.matmul "dense" %0, %1 : (tensor<1x2xf32>, tensor<2x2x!weights>) -> tensor<1x2xf32>
    %3 = net.gelu "act" %2 {net.float_reason = "'weight_only' is set, and there are no weights"} : tensor<1x2xf32>
    return %3 : tensor<1x2xf32>
  }
}

