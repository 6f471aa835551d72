module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, dynamic = true, level = "tensor", mode = "affine"}, clustering_methods = [], cross_layer = true, effort = "fast", fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, pack_weights = false, propagation = "propagate", refine = {bias = true, flat_tails = true, rounding = true, weight_scales = true}, saturation_guard = true, strict = false, target = "onnxruntime", version = 2 : i64, weight_only = false, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 16 : i64, level = "block", mode = "symmetric"}}, net.stage = "quantized", net.version = 2 : i64} {
  func.func @main(%arg0: tensor<2xi64> {net.name = "ids"}) -> tensor<2x2xf32> {
    %0 = net.constant dense_resource<table.steps> : tensor<3x2x16xui8>
    %1 = net.constant dense<[[0.0093503939, 0.00541338604], [0.00787401571, 0.00688976375], [0.00885826815, 0.00688976375]]> : tensor<3x2xf32>
    %2 = net.unpack %0, %1 bits 8 : (tensor<3x2x16xui8>, tensor<3x2xf32>) -> tensor<3x32xf32>
    %3 = net.gather "table" %2, %arg0 axis 0 : (tensor<3x32xf32>, tensor<2xi64>) -> tensor<2x32xf32>
    %4 = net.constant dense_resource<layer.steps> : tensor<2x2x16xui8>
    %5 = net.constant dense<[[0.00885826815, 0.0093503939], [0.00541338604, 0.0093503939]]> : tensor<2x2xf32>
    %6 = net.unpack %4, %5 bits 8 : (tensor<2x2x16xui8>, tensor<2x2xf32>) -> tensor<2x32xf32>
    %7 = net.matmul "layer" %3, %6 transposed {net.dynamic} : (tensor<2x32xf32>, tensor<2x32xf32>) -> tensor<2x2xf32>
    return %7 : tensor<2x2xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      table.steps: "0x010000008779A1876594C3B5583D5F8001733D58525DA3DC74FF46A3D18C3B2F5297246978A090985878B0DF31DFD7B09068DFFFFFE49B2580AD259B9BB62E53652EFF5C9572DCCEA30180A3B85DEA325DB180F19253652E25ADADDB4AFF6EF6654A92C9",
      layer.steps: "0x0100000087329C79B156015D79AACEB1AA8779325F4B9480CA019494941C587351808D444601DC180DBAA38C973BC5E8D1013B974B8DCAB5BCC394946C79BC8765307901"
    }
  }
#-}

