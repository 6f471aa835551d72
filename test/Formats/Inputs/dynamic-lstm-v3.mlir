module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, dynamic = true, level = "tensor", mode = "affine"}, clustering_methods = [], effort = "fast", fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, method = "WChAMultiZeropoint", min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, pack_weights = false, propagation = "propagate", refine = {bias = true, flat_tails = true, rounding = true, weight_scales = true}, saturation_guard = true, strict = false, target = "onnxruntime", version = 2 : i64, weight_only = false, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 32 : i64, level = "channel", mode = "symmetric"}}, net.stage = "quantized", net.version = 3 : i64} {
  func.func @main(%arg0: tensor<3x1x2xf32> {net.name = "x"}) -> tensor<1x1x2xf32> {
    %0 = net.constant dense<[[[126, -63], [-84, -42], [125, 0], [10, -119], [80, 43], [125, 0], [79, 34], [125, -25]]]> : tensor<1x8x2xi8>
    %1 = net.constant dense<[0.0019842519, 0.0029763307, 0.00750011578, 0.00630708644, 0.0101582604, 0.00450006919, 0.00553368265, 0.00250000018]> : tensor<8xf32>
    %2 = net.decode %0, %1 <int8_narrow, axis 1, f32, none> : (tensor<1x8x2xi8>, tensor<8xf32>) -> tensor<1x8x2xf32>
    %3 = net.constant dense<[[[-126, 84], [-105, -14], [-23, -92], [125, -50], [-93, 124], [-43, 118], [93, -124], [-72, -45]]]> : tensor<1x8x2xi8>
    %4 = net.constant dense<[0.00595275592, 0.00893689692, 0.00543486699, 0.00250000018, 0.00201574806, 0.00582480337, 0.00201574806, 0.0138737336]> : tensor<8xf32>
    %5 = net.decode %3, %4 <int8_narrow, axis 1, f32, none> : (tensor<1x8x2xi8>, tensor<8xf32>) -> tensor<1x8x2xf32>
    %6 = net.round_dynamic %arg0 : tensor<3x1x2xf32>
    %7:3 = net.recurrent "cell" lstm forward %6, %2, %5 rounds_hidden {activations = ["Sigmoid", "Tanh", "Tanh"]} : (tensor<3x1x2xf32>, tensor<1x8x2xf32>, tensor<1x8x2xf32>) -> (tensor<3x1x1x2xf32>, tensor<1x1x2xf32>, tensor<1x1x2xf32>)
    return %7#1 : tensor<1x1x2xf32>
  }
}

