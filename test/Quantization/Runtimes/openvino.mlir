// RUN: quant-opt %s --spell-for-runtime=default-target=openvino | FileCheck %s
// RUN: quant-opt %s --spell-for-runtime=default-target=openvino --spell-for-runtime=default-target=openvino | FileCheck %s
// RUN: quant-opt %s --spell-for-runtime | FileCheck %s --implicit-check-not=.fence --check-prefix=OTHER

!t = tensor<1x2xf32>
!q = tensor<1x2x!quant.uniform<u8:f32, 0.5>>
!w = tensor<2x2x!quant.uniform<i8:f32:1, {0.5, 0.25}>>
func.func @main(%x: !t) -> (tensor<1x1xf32>, tensor<1x1xf32>, !q) {
  // A cast would move across the negation, also from behind a scaling.
  // CHECK:      %[[HALF:.*]] = net.mul "half"
  // CHECK-NEXT: %[[FENCE:.*]] = net.barrier "half.fence" %[[HALF]] max_with_lowest
  // CHECK-NEXT: net.quantize %[[FENCE]]
  %factor = net.constant dense<0.5> : tensor<f32>
  %flip = net.neg "flip" %x : !t
  %half = net.mul "half" %flip, %factor : (!t, tensor<f32>) -> !t
  %q = net.quantize %half : !t -> !q

  // The scales of the layer's channels would be applied after the reduction.
  // CHECK:      %[[SUM:.*]] = net.add "sum"
  // CHECK-NEXT: %[[FENCE:.*]] = net.barrier "sum.fence" %[[SUM]] max_with_lowest
  // CHECK-NEXT: net.reduce "mixed" %[[FENCE]]
  %w = net.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8> as !w
  %dense = net.matmul "dense" %q, %w : (!q, !w) -> !t
  %sum = net.add "sum" %x, %dense : !t
  %mixed = net.reduce "mixed" %sum max axes [1] keep_dims : !t -> tensor<1x1xf32>

  // A function ends that risk, and ONNX Runtime's workarounds stay away.
  // CHECK-NOT: net.barrier
  // OTHER: net.barrier "dense.unfused"
  %act = net.tanh "act" %dense : !t
  %safe = net.reduce "safe" %act max axes [1] keep_dims : !t -> tensor<1x1xf32>
  %last = net.quantize %act : !t -> !q
  return %mixed, %safe, %last : tensor<1x1xf32>, tensor<1x1xf32>, !q
}
