module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, dynamic = true, level = "tensor", mode = "affine"}, clustering_methods = [], cross_layer = true, effort = "fast", fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, pack_weights = false, propagation = "propagate", refine = {bias = true, flat_tails = true, rounding = true, weight_scales = true}, saturation_guard = true, strict = false, target = "onnxruntime", version = 2 : i64, weight_only = false, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 4 : i64, block_size = 16 : i64, level = "block", mode = "affine"}}, net.stage = "quantized", net.version = 3 : i64} {
  func.func @main(%arg0: tensor<2xi64> {net.name = "ids"}) -> tensor<2x2xf32> {
    %0 = net.constant dense_resource<table.steps> : tensor<3x2x16xui8>
    %1 = net.constant dense<[[0.0093503939, 0.00541338604], [0.00787401571, 0.00688976375], [0.00885826815, 0.00688976375]]> : tensor<3x2xf32>
    %2 = net.decode %0, %1 <uint8 packed, axis 1 block 16, f32, none> : (tensor<3x2x16xui8>, tensor<3x2xf32>) -> tensor<3x32xf32>
    %3 = net.gather "table" %2, %arg0 axis 0 : (tensor<3x32xf32>, tensor<2xi64>) -> tensor<2x32xf32>
    %4 = net.constant dense_resource<layer.steps> : tensor<2x2x8xui8>
    %5 = net.constant dense<[[0.117011294, 0.134883717], [0.0950292423, 0.131537661]]> : tensor<2x2xf32>
    %6 = net.constant dense<[[153], [152]]> : tensor<2x1xui8>
    %7 = net.decode %4, %5, %6 <uint4 packed, axis 1 block 16, f32, zero_point> : (tensor<2x2x8xui8>, tensor<2x2xf32>, tensor<2x1xui8>) -> tensor<2x32xf32>
    %8 = net.round_dynamic %3 block 16 : tensor<2x32xf32>
    %9 = net.matmul "layer" %8, %7 transposed : (tensor<2x32xf32>, tensor<2x32xf32>) -> tensor<2x2xf32>
    return %9 : tensor<2x2xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      table.steps: "0x010000008779A1876594C3B5583D5F8001733D58525DA3DC74FF46A3D18C3B2F5297246978A090985878B0DF31DFD7B09068DFFFFFE49B2580AD259B9BB62E53652EFF5C9572DCCEA30180A3B85DEA325DB180F19253652E25ADADDB4AFF6EF6654A92C9",
      layer.steps: "0x010000003A8B6D60C8DFAC38579A0EAA2A86965A152DB19A49EC1D94A5DEEDAA989D3709"
    }
  }
#-}

