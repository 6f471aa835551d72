// RUN: quant-run %s | FileCheck %s

!half = !quant.uniform<i8:f32, 0.5>
!u = !quant.uniform<u8:f32, 1.0>
!s = !quant.uniform<i8:f32, 1.0>
!sum = !quant.uniform<i32:f32, 1.0>
!wide = !quant.uniform<u16:f32, 1.0>

func.func @main() -> (tensor<6x!half>, tensor<6x!u>, tensor<1x1x!sum>, tensor<1x1xf32>) {
  // Ties go to even, and the ends saturate.
  // CHECK: output0: 6 int8 [0, 2, 2, -2, 127, -128]
  %x = net.constant dense<[0.25, 0.75, 1.25, -0.75, 99.0, -99.0]> : tensor<6xf32>
  %0 = net.quantize %x : tensor<6xf32> -> tensor<6x!half>
  // CHECK: output1: 6 uint8 [0, 1, 1, 0, 64, 0]
  %1 = net.requantize %0 : tensor<6x!half> -> tensor<6x!u>

  // Pairs of these products overflow 16 bits, and their sum is no f32.
  // CHECK: output2: 1x1 int32 [33194625]
  %a = net.constant dense<255> : tensor<1x1025xui8> as tensor<1x1025x!u>
  %w = net.constant dense<127> : tensor<1025x1xi8> as tensor<1025x1x!s>
  %2 = net.matmul %a, %w : (tensor<1x1025x!u>, tensor<1025x1x!s>) -> tensor<1x1x!sum>

  // This sum overflows 32 bits.
  // CHECK: output3: 1x1 float32 [8.53102e+09]
  %b = net.constant dense<65535> : tensor<1x1025xui16> as tensor<1x1025x!wide>
  %3 = net.matmul %b, %w : (tensor<1x1025x!wide>, tensor<1025x1x!s>) -> tensor<1x1xf32>
  return %0, %1, %2, %3 : tensor<6x!half>, tensor<6x!u>, tensor<1x1x!sum>, tensor<1x1xf32>
}
