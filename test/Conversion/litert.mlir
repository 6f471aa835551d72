// RUN: quant-opt %s --convert-net-to-litert | FileCheck %s
// RUN: quant-opt %s --convert-net-to-litert --convert-litert-to-net | FileCheck %s --check-prefix=BACK

// The channels move once at each end, and the layer takes in its activation.
// CHECK-LABEL: @serving_default
// CHECK:       "TRANSPOSE"{{.*}} -> tensor<1x5x5x2xf32>
// CHECK-NOT:   {{"TRANSPOSE"|"RELU"}}
// CHECK:       "CONV_2D"{{.*}} -> tensor<1x3x3x4xf32>
// CHECK-NOT:   {{"TRANSPOSE"|"RELU"}}
// CHECK:       "LOGISTIC"
// CHECK:       "TRANSPOSE"{{.*}} -> tensor<1x4x3x3xf32>

// BACK-NOT: net.composite
// BACK:     net.conv
// BACK:     net.sigmoid
// BACK-NOT: net.composite
func.func @main(%x: tensor<1x2x5x5xf32>) -> tensor<1x4x3x3xf32> {
  %w = net.constant dense<0.5> : tensor<4x2x3x3xf32>
  %0 = net.conv "conv" %x, %w : (tensor<1x2x5x5xf32>, tensor<4x2x3x3xf32>) -> tensor<1x4x3x3xf32>
  %1 = net.clamp %0 to [0.0, inf] : tensor<1x4x3x3xf32>
  %2 = net.sigmoid %1 : tensor<1x4x3x3xf32>
  return %2 : tensor<1x4x3x3xf32>
}
