// RUN: quant-opt %s --configure=weight_only --quantize --lower-to-integer --convert-net-to-tosa | FileCheck %s

// The rows are gathered as integers, and the table never becomes floats.
// CHECK-NOT: 20x8xf32
// CHECK:     tosa.gather {{.*}} -> tensor<1x3x8xi8>
// CHECK-NOT: 20x8xf32
func.func @main(%ids: tensor<3xi32>) -> tensor<3x8xf32> {
  %table = net.constant dense<0.5> : tensor<20x8xf32>
  %0 = net.gather "words" %table, %ids axis 0 : (tensor<20x8xf32>, tensor<3xi32>) -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}
