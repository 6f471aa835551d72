// RUN: quant-opt %s --spell-for-runtime=default-target=tensorrt | FileCheck %s
// RUN: not quant-opt %s --spell-for-runtime=default-target=tensorart 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: unknown target 'tensorart'; did you mean 'tensorrt'?

!image = tensor<1x2x4x4xf32>
!gate = tensor<1x2x1x1xf32>
!factors = tensor<2x1x1xf32>
func.func @main(%x: !image, %gate: !gate) -> (!image, !image) {
  %factors = net.constant dense<2.0> : !factors

  // CHECK:      %[[GATE:.*]] = net.mul "adapter" %arg1, {{.*}} -> tensor<1x2x1x1xf32>
  // CHECK-NEXT: %[[GATED:.*]] = net.mul "gated" %arg0, %[[GATE]]
  %0 = net.mul "gated" %x, %gate : (!image, !gate) -> !image
  %1 = net.mul "adapter" %0, %factors {net.adapter} : (!image, !factors) -> !image

  // Neither operand is smaller than the product.
  // CHECK-NEXT: %[[SQUARE:.*]] = net.mul "square" %arg0, %arg0
  // CHECK-NEXT: %[[KEPT:.*]] = net.mul "kept" %[[SQUARE]]
  // CHECK-NEXT: return %[[GATED]], %[[KEPT]]
  %2 = net.mul "square" %x, %x : !image
  %3 = net.mul "kept" %2, %factors {net.adapter} : (!image, !factors) -> !image
  return %1, %3 : !image, !image
}
