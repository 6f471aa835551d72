// RUN: split-file %s %t
// RUN: quant-opt %t/net.mlir --configure=target=%t/chip.yaml --convert-net-to-tosa | FileCheck %s

// Each part is made once, however many there are.
// CHECK-COUNT-32: tosa.transpose
// CHECK-NOT:      tosa.transpose
// CHECK:          return %[[WHOLE:[0-9]+]], %[[WHOLE]] :

//--- chip.yaml
version: 2
base: tosa
tosa:
  transpose: {max_extent: 2}

//--- net.mlir
func.func @main(%x: tensor<2x64xf32>) -> (tensor<64x2xf32>, tensor<64x2xf32>) {
  %0 = net.transpose %x [1, 0] : tensor<2x64xf32> -> tensor<64x2xf32>
  return %0, %0 : tensor<64x2xf32>, tensor<64x2xf32>
}
