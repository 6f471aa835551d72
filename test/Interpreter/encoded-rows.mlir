// RUN: quant-run %s | FileCheck %s

// A gather decodes only its rows, wherever the scales of the table run.
!data = tensor<3x2xi8>
!table = tensor<3x2xf32>
!ids = tensor<2xi64>
!rows = tensor<2x2xf32>
func.func @main() -> (!rows, !rows, !rows, !rows) {
  %ids = net.constant dense<[2, 0]> : !ids
  %data = net.constant dense<[[1, 2], [3, 4], [-5, 6]]> : !data

  // CHECK: output0: 2x2 float32 [-10, 60, 2, 20]
  %columns = net.constant dense<[2.0, 10.0]> : tensor<2xf32>
  %0 = net.decode %data, %columns <int8, axis 1, f32, none> : (!data, tensor<2xf32>) -> !table
  %1 = net.gather %0, %ids axis 0 : (!table, !ids) -> !rows

  // CHECK: output1: 2x2 float32 [-15, 18, 1, 2]
  %along = net.constant dense<[[1.0], [2.0], [3.0]]> : tensor<3x1xf32>
  %2 = net.decode %data, %along <int8, axis 1 block 2, f32, none> : (!data, tensor<3x1xf32>) -> !table
  %3 = net.gather %2, %ids axis 0 : (!table, !ids) -> !rows

  // These blocks span rows, so the whole table is decoded.
  // CHECK: output2: 2x2 float32 [-15, 24, 1, 4]
  %across = net.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %4 = net.decode %data, %across <int8, axis 0 block 2, f32, none> : (!data, tensor<2x2xf32>) -> !table
  %5 = net.gather %4, %ids axis 0 : (!table, !ids) -> !rows

  // Each byte holds two numbers, the first in its low half. Their zero point is 8.
  // CHECK: output3: 2x2 float32 [21, -24, 1, 2]
  %bytes = net.constant dense<[[[0xA9]], [[0x88]], [[0x0F]]]> : tensor<3x1x1xui8>
  %6 = net.decode %bytes, %along <uint4 packed, axis 1 block 2, f32, none> : (tensor<3x1x1xui8>, tensor<3x1xf32>) -> !table
  %7 = net.gather %6, %ids axis 0 : (!table, !ids) -> !rows
  return %1, %3, %5, %7 : !rows, !rows, !rows, !rows
}
