// RUN: split-file %s %t
// RUN: quant-opt %t/transposed.mlir --configure="summary preset=llm_int8" --quantize -o /dev/null 2>&1 | FileCheck %s
// RUN: quant-opt %t/equalized.mlir --calibrate=summary --quantize -o /dev/null 2>&1 | FileCheck %s

// The table counts once, though the clean-up or the equalization gives the last layer a copy.
// CHECK: the weights went from 0.26 MB

//--- transposed.mlir
!table = tensor<1000x64xf32>
func.func @main(%ids: tensor<3xi64>) -> tensor<3x1000xf32> {
  %table = net.constant dense<0.5> : !table
  %x = net.gather "embed" %table, %ids axis 0 : (!table, tensor<3xi64>) -> tensor<3x64xf32>
  %turned = net.transpose %table [1, 0] : !table -> tensor<64x1000xf32>
  %y = net.matmul "head" %x, %turned : (tensor<3x64xf32>, tensor<64x1000xf32>) -> tensor<3x1000xf32>
  return %y : tensor<3x1000xf32>
}

//--- equalized.mlir
!table = tensor<8000x8xf32>
!t = tensor<3x8xf32>
func.func @main(%ids: tensor<3xi64>, %in: !t) -> (!t, tensor<3x8000xf32>) {
  %table = net.constant dense<0.5> : !table
  %rows = net.gather "embed" %table, %ids axis 0 : (!table, tensor<3xi64>) -> !t
  %scale = net.constant dense<[99.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]> : tensor<8xf32>
  %x = net.layer_norm "norm" %in, %scale : (!t, tensor<8xf32>) -> !t
  %y = net.matmul "head" %x, %table transposed : (!t, !table) -> tensor<3x8000xf32>
  return %rows, %y : !t, tensor<3x8000xf32>
}
