!bias = !quant.uniform<i32:f32:0, {4.8828125E-4,9.765625E-4}>
!weights = !quant.uniform<i8<-127:127>:f32:1, {1.562500e-02,3.125000e-02}>
!weights1 = !quant.uniform<i8<-127:127>:f32:0, {1.562500e-02,3.125000e-02}>
module attributes {net.config = {acc_precision = "full", act_scale_min = 9.9999999999999998E-13 : f64, activations = {bits = 8 : i64, level = "tensor", mode = "symmetric"}, clustering_methods = [], fast_dist = {apply = false, distribution = "Auto", num_samples = 16 : i64}, float_node_list = [], histogram = {num_bins = 2048 : i64, num_search = 256 : i64, percentile = 9.999000e-01 : f64, search_type = "MSE"}, input_shapes = [], leaky_relu_uses_udf = true, max_percentile = {percentile = 9.999000e-01 : f64}, measure_error = false, memory_budget = 1024 : i64, method = "WChAMulti", min_clip_ratio = 0 : i64, min_weight_sqnr = 20 : i64, mode = "Max", propagation = "propagate", strict = false, target = "npu", version = 1 : i64, weight_only = false, weight_scale_min = 9.9999999999999998E-13 : f64, weights = {bits = 8 : i64, block_size = 32 : i64, level = "channel", mode = "symmetric"}}, net.stage = "integer", net.target = "version: 1\0Aname: npu\0Abase: tosa\0Aactivations: {types: [int8], zero_point_bits: []}\0Arounding: [shift]\0Amax_tables: 4\0Aops:\0A  matmul: {weights: [int8], except: [by_tensor]}\0A  softmax: false\0A", net.version = 1 : i64} {
  func.func @main(%arg0: tensor<1x2xi8> {net.name = "x", net.scale = 3.125000e-02 : f32, net.zero_point = 0 : i32}) -> (tensor<1x2xi8> {net.scale = 6.250000e-02 : f32, net.zero_point = 0 : i32}, tensor<1x2xi8> {net.scale = 1.562500e-02 : f32, net.zero_point = 0 : i32}) {
    %0 = net.storage_cast %arg0 : tensor<1x2xi8> -> tensor<1x2x!quant.uniform<i8:f32, 3.125000e-02>>
    %1 = net.constant dense<[[64, -16], [16, 64]]> : tensor<2x2xi8> as tensor<2x2x!weights>
    %2 = net.constant dense<[1024, -1024]> : tensor<2xi32> as tensor<2x!bias>
    %3 = net.matmul "first" %0, %1, %2 fused ["relu6"] : (tensor<1x2x!quant.uniform<i8:f32, 3.125000e-02>>, tensor<2x2x!weights>, tensor<2x!bias>) -> tensor<1x2xi32>
    %4 = net.rescale "first.rescale" %3 shifts [6, 5] axis 1 bounds [0, 127] : tensor<1x2xi32> -> tensor<1x2x!quant.uniform<i8:f32, 3.125000e-02>>
    %5 = net.constant dense_resource<sum.entries> : tensor<256xi8>
    %6 = net.table "sum" %4, %5 fused ["tanh"] : (tensor<1x2x!quant.uniform<i8:f32, 3.125000e-02>>, tensor<256xi8>) -> tensor<1x2x!quant.uniform<i8:f32, 3.125000e-02>>
    %7 = net.constant dense<[[64, -16], [16, 64]]> : tensor<2x2xi8> as tensor<2x2x!weights>
    %8 = net.matmul "left" %6, %7 : (tensor<1x2x!quant.uniform<i8:f32, 3.125000e-02>>, tensor<2x2x!weights>) -> tensor<1x2xi32>
    %9 = net.rescale "left.rescale" %8 shifts [7, 6] axis 1 : tensor<1x2xi32> -> tensor<1x2x!quant.uniform<i8:f32, 6.250000e-02>>
    %10 = net.constant dense<[[64, -32], [8, 64]]> : tensor<2x2xi8> as tensor<2x2x!weights1>
    %11 = net.matmul "right" %6, %10 transposed : (tensor<1x2x!quant.uniform<i8:f32, 3.125000e-02>>, tensor<2x2x!weights1>) -> tensor<1x2xi32>
    %12 = net.rescale "right.rescale" %11 shifts [7, 6] axis 1 : tensor<1x2xi32> -> tensor<1x2x!quant.uniform<i8:f32, 6.250000e-02>>
    %13 = net.constant dense_resource<tail.entries> : tensor<256xi8>
    %14 = net.table "tail" %12, %13 : (tensor<1x2x!quant.uniform<i8:f32, 6.250000e-02>>, tensor<256xi8>) -> tensor<1x2x!quant.uniform<i8:f32, 1.562500e-02>>
    %15 = net.storage_cast %9 : tensor<1x2x!quant.uniform<i8:f32, 6.250000e-02>> -> tensor<1x2xi8>
    %16 = net.storage_cast %14 : tensor<1x2x!quant.uniform<i8:f32, 1.562500e-02>> -> tensor<1x2xi8>
    return %15, %16 : tensor<1x2xi8>, tensor<1x2xi8>
  }
}

{-#
  dialect_resources: {
    builtin: {
      sum.entries: "0x010000008080808080808080808080808080808080808080808080808080808080808080808182838485868788898A8B8C8D8E8F9091929495969798999A9B9C9D9E9FA0A1A2A3A4A5A7A8A9AAABACADAEB0B1B2B3B4B5B7B8B9BABCBDBEBFC1C2C3C5C6C8C9CBCCCDCFD1D2D4D5D7D9DADCDEDFE1E3E5E7E9EAECEEF0F2F4F6F8FAFCFE00020406080A0C0E1012141617191B1D1F2122242627292B2C2E2F3133343537383A3B3D3E3F41424344464748494B4C4D4E4F5052535455565758595B5C5D5E5F606162636465666768696A6B6C6E6F707172737475767778797A7B7C7D7E7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F7F",
      tail.entries: "0x0100000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001010101010101010101010101010101010102020202020202020303030303030404040405050505060606070708080909090A0B0B0C0C0D0E0E0F1010111213141515161718191A1B1C1D1E1F202122232425262728292A2B2B2C2D2E2F3030313232333434353536373737383839393A3A3A3B3B3B3B3C3C3C3C3D3D3D3D3D3D3E3E3E3E3E3E3E3E3F3F3F3F3F3F3F3F3F3F3F3F3F3F3F3F3F3F4040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040404040"
    }
  }
#-}

