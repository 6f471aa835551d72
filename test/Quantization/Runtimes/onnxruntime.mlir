// RUN: quant-opt %s -split-input-file --spell-for-runtime | FileCheck %s --implicit-check-not=net.barrier
// RUN: quant-opt %s -split-input-file --spell-for-runtime --spell-for-runtime | FileCheck %s --implicit-check-not=net.barrier
// RUN: quant-opt %s -split-input-file --spell-for-runtime=default-target=tensorrt \
// RUN:   | not grep -E 'net.barrier|net.onnx|net.composite|net.div|net.cast'

// CHECK:      net.onnx = {cast_domain = "com.microsoft", local_weights}
// CHECK:      net.matmul "summed" {{.*}}net.onnx = {gemm}
// CHECK:      %[[PRODUCT:.*]] = net.matmul "activated" %arg0, %{{[0-9]+}} transposed :
// CHECK-NEXT: %[[BARRIER:.*]] = net.barrier "activated.unfused" %[[PRODUCT]] max
// CHECK-NEXT: net.clamp "activated.clamp" %[[BARRIER]]
!t = tensor<1x2xf32>
!q = tensor<1x2x!quant.uniform<u8:f32, 0.5>>
!w = tensor<2x2x!quant.uniform<i8:f32, 0.5>>
func.func @products(%x: !q) -> (!t, !t) {
  %w = net.constant dense<1> : tensor<2x2xi8> as !w
  %0 = net.matmul "summed" %x, %w : (!q, !w) -> !t
  %1 = net.add "sum" %0, %0 : !t
  %2 = net.matmul "activated" %x, %w transposed clamp [0.0, 6.0] : (!q, !w) -> !t
  return %1, %2 : !t, !t
}

// -----

// CHECK:      %[[POOL:.*]] = net.max_pool "pool"
// CHECK-NEXT: %[[BARRIER:.*]] = net.barrier "pool.unfused" %[[POOL]] max
// CHECK-NEXT: net.quantize %[[BARRIER]]
!t = tensor<1x1x4x4xf32>
!q = tensor<1x1x4x4x!quant.uniform<u8:f32, 0.5>>
func.func @max_pool(%x: !t, %w: tensor<1x1x1x1xf32>) -> !q {
  %0 = net.conv "conv" %x, %w : (!t, tensor<1x1x1x1xf32>) -> !t
  %1 = net.max_pool "pool" %0 kernel [1, 1] : !t
  %2 = net.quantize %1 : !t -> !q
  return %2 : !q
}

// -----

// CHECK:      net.barrier "enlarged.unfused"
// CHECK-NEXT: net.global_avg_pool "enlarged"
// CHECK-NEXT: net.global_avg_pool "usual" %arg0
// CHECK-NEXT: net.barrier "overhang.unfused"
// CHECK-NEXT: net.avg_pool "overhang" {{.*}}net.onnx = {preferred_opset = 19
// CHECK-NEXT: net.avg_pool "within" %arg0
!e = !quant.uniform<u8:f32, 1.0>
!q = tensor<1x1x4x!e>
!fine = tensor<1x1x1x!quant.uniform<u8:f32, 0.0001>>
func.func @average_pools(%x: !q) {
  %0 = net.global_avg_pool "enlarged" %x : !q -> !fine
  %1 = net.global_avg_pool "usual" %x : !q -> tensor<1x1x1x!e>
  %2 = net.avg_pool "overhang" %x kernel [3] strides [2] pads [1, 1] ceil_mode count_padding : !q -> tensor<1x1x3x!e>
  %3 = net.avg_pool "within" %x kernel [3] strides [2] pads [1, 1] count_padding : !q -> tensor<1x1x2x!e>
  return
}

// -----

// CHECK:      net.barrier "single.unfused"
// CHECK-NEXT: net.softmax "single"
// CHECK-NEXT: net.barrier "fine.unfused"
// CHECK-NEXT: net.softmax "fine"
// CHECK-NEXT: net.softmax "usual" %arg0
!q = tensor<4x1x!quant.uniform<u8:f32, 0.5>>
func.func @softmax(%x: !q) {
  %0 = net.softmax "single" %x axis 1 : !q
  %1 = net.softmax "fine" %x axis 0 : !q -> tensor<4x1x!quant.uniform<u8:f32, 0.001>>
  %2 = net.softmax "usual" %x axis 0 : !q
  return
}

// -----

// CHECK:      net.barrier "cubic.unfused" %{{.*}} pool
// CHECK-NEXT: net.resize "cubic"
// CHECK-NEXT: net.resize "linear"
// CHECK-NEXT: net.barrier "shuffle.unfused" %{{.*}} max
// CHECK-NEXT: net.depth_to_space "shuffle"
!t = tensor<1x4x2x2xf32>
!q = tensor<1x4x2x2x!quant.uniform<i8:f32, 0.5>>
func.func @float_kernels(%x: !q) {
  %sizes = net.constant dense<[1, 4, 2, 2]> : tensor<4xi64>
  %0 = net.dequantize %x : !q -> !t
  %1 = net.resize "cubic" %0, %sizes cubic half_pixel : (!t, tensor<4xi64>) -> !t
  %2 = net.resize "linear" %0, %sizes linear half_pixel : (!t, tensor<4xi64>) -> !t
  %3 = net.depth_to_space "shuffle" %0 block 2 : !t -> tensor<1x1x4x4xf32>
  return
}

// -----

// CHECK:      %[[SCALES:.*]] = net.constant dense<{{\[\[}}5.000000e-01, 2.500000e-01]]>
// CHECK-NEXT: %[[DIVIDED:.*]] = net.div "act.div" %{{.*}}, %[[SCALES]]
// CHECK-NEXT: net.quantize %[[DIVIDED]]
// CHECK-NEXT: net.storage_cast
// CHECK-NEXT: net.storage_cast
!q = tensor<1x2x!quant.uniform<u8:f32:1, {0.5, 0.25}>>
func.func @channel_scales(%x: tensor<1x2xf32>) -> !q {
  %0 = net.tanh "act" %x : tensor<1x2xf32>
  %1 = net.quantize %0 : tensor<1x2xf32> -> !q
  return %1 : !q
}

// -----

// Two layers share the bytes of their input. The third has no kernel, and so computes in float.
// CHECK:      %[[X:.*]]:3 = net.composite "input0_quantized"(%arg0) is "" "DynamicQuantizeLinear"
// CHECK:      net.composite "first"(%[[X]]#0, %{{.*}}, %[[X]]#2, %{{.*}}) is "" "MatMulInteger"
// CHECK-NEXT: net.cast "first.cast"
// CHECK-NEXT: net.mul "first.scales" %[[X]]#1
// CHECK-NEXT: net.mul "first.scaled"
// CHECK-NEXT: net.clamp "first.clamp"
// CHECK-NOT:  DynamicQuantizeLinear
// CHECK:      %[[W:.*]] = net.transpose "second.transpose"
// CHECK-NEXT: net.composite "second"(%[[X]]#0, %[[W]],
// CHECK:      net.matmul "third" %arg0
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @dynamic(%x: !t, %real: !w) -> (!t, !t, !t) {
  %data = net.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %scale = net.constant dense<0.5> : tensor<f32>
  %w = net.decode %data, %scale <int8, tensor, f32, none> : (tensor<2x2xi8>, tensor<f32>) -> !w
  %r = net.round_dynamic %x : !t
  %0 = net.matmul "first" %r, %w clamp [0.0, 6.0] : (!t, !w) -> !t
  %1 = net.matmul "second" %r, %w transposed : (!t, !w) -> !t
  %2 = net.matmul "third" %r, %real : (!t, !w) -> !t
  return %0, %1, %2 : !t, !t, !t
}

// -----

// CHECK-NOT:  net.decode
// CHECK:      net.reshape "embed.rows"
// CHECK-NEXT: net.composite "embed"{{.*}} "GatherBlockQuantized" {{.*}} -> tensor<1x32xf32>
// CHECK:      %[[ROW:.*]] = net.slice "embed.slice"
// CHECK-NEXT: net.composite "head"(%[[ROW]], {{.*}} "MatMulNBits" {{.*}}K = 20 : i64, N = 2 : i64, accuracy_level = 4 {{.*}}absent_inputs [3, 4]
!row = tensor<1x20xf32>
!w = tensor<2x20xf32>
func.func @blocks(%ids: tensor<1xi64>, %bias: tensor<2xf32>) -> tensor<1x2xf32> {
  %data = net.constant dense<17> : tensor<2x2x8xui8>
  %scales = net.constant dense<0.5> : tensor<2x2xf32>
  %w = net.decode %data, %scales <uint4 packed, axis 1 block 16, f32, none> : (tensor<2x2x8xui8>, tensor<2x2xf32>) -> !w
  %0 = net.gather "embed" %w, %ids axis 0 : (!w, tensor<1xi64>) -> !row
  %1 = net.round_dynamic %0 block 16 : !row
  %2 = net.matmul "head" %1, %w, %bias transposed : (!row, !w, tensor<2xf32>) -> tensor<1x2xf32>
  return %2 : tensor<1x2xf32>
}

// -----

// CHECK: net.composite "cell"(%arg0, {{.*}} "DynamicQuantizeLSTM" {{.*}}absent_inputs [3, 4, 5, 6, 7]
!w = tensor<1x4x1xf32>
!t = tensor<2x1x1xf32>
func.func @lstm(%x: !t) -> tensor<2x1x1x1xf32> {
  %data = net.constant dense<1> : tensor<1x4x1xi8>
  %scale = net.constant dense<0.5> : tensor<f32>
  %w = net.decode %data, %scale <int8, tensor, f32, none> : (tensor<1x4x1xi8>, tensor<f32>) -> !w
  %r = net.round_dynamic %x : !t
  %y:3 = net.recurrent "cell" lstm forward %r, %w, %w rounds_hidden {activations = ["Sigmoid", "Tanh", "Tanh"]}
      : (!t, !w, !w) -> (tensor<2x1x1x1xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>)
  return %y#0 : tensor<2x1x1x1xf32>
}

// -----

// The runtime folds these ops when it loads the model, once for both layers.
// CHECK:      net.cast "first.weights_steps"
// CHECK-NEXT: net.sub "first.weights_centered"
// CHECK-NEXT: %[[W:.*]] = net.mul "first.weights_dequantized"
// CHECK-NEXT: net.matmul "first" %arg0, %[[W]]
// CHECK-NEXT: net.matmul "second" %{{.*}}, %[[W]]
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.stage = "quantized"} {
  func.func @float_layers(%x: !t) -> !t {
    %data = net.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
    %scale = net.constant dense<0.5> : tensor<f32>
    %zero = net.constant dense<1> : tensor<i8>
    %w = net.decode %data, %scale, %zero <int8, tensor, f32, zero_point> : (tensor<2x2xi8>, tensor<f32>, tensor<i8>) -> !w
    %0 = net.matmul "first" %x, %w : (!t, !w) -> !t
    %1 = net.matmul "second" %0, %w : (!t, !w) -> !t
    return %1 : !t
  }
}
