// RUN: quant-opt %s --configure=weight_only --quantize --spell-for-runtime | FileCheck %s

// The passes work in f32, but the file computes in the model's own type.
// CHECK-LABEL: @main
// CHECK-NOT:   net.cast {{.*}}%arg0
// CHECK:       net.matmul {{.*}} -> tensor<1x32xf16>
// CHECK-NEXT:  net.tanh {{.*}} tensor<1x32xf16>
// CHECK-NEXT:  return
func.func @main(%x: tensor<1x64xf16>) -> tensor<1x32xf16> {
  %w = net.constant dense<0.5> : tensor<64x32xf16>
  %0 = net.matmul "layer" %x, %w : (tensor<1x64xf16>, tensor<64x32xf16>) -> tensor<1x32xf16>
  %1 = net.tanh %0 : tensor<1x32xf16>
  return %1 : tensor<1x32xf16>
}
