// RUN: quant-opt %s --emit-bytecode | quant-opt | quant-run - | FileCheck %s

!matrix = tensor<2x3xf32>
func.func @main() -> (!matrix, !matrix, !matrix, tensor<4xf32>, tensor<1x5xf32>) {
  %data = net.constant dense<[[1, 2, 3], [-4, 5, -6]]> : tensor<2x3xi8>
  %half = net.constant dense<0.5> : tensor<f16>
  // CHECK: output0: 2x3 float32 [0.5, 1, 1.5, -2, 2.5, -3]
  %0 = net.decode %data, %half <int8, tensor, f16, none> : (tensor<2x3xi8>, tensor<f16>) -> !matrix

  %rows = net.constant dense<[2.0, 0.25]> : tensor<2xf32>
  %zeros = net.constant dense<[1, -2]> : tensor<2xi8>
  // CHECK: output1: 2x3 float32 [0, 2, 4, -0.5, 1.75, -1]
  %1 = net.decode %data, %rows, %zeros <int4, axis 0, f32, zero_point> : (tensor<2x3xi8>, tensor<2xf32>, tensor<2xi8>) -> !matrix

  // The second block of each row is short.
  %blocks = net.constant dense<[[1.0, 10.0], [2.0, 20.0]]> : tensor<2x2xf32>
  // CHECK: output2: 2x3 float32 [1, 2, 30, -8, 10, -120]
  %2 = net.decode %data, %blocks <int4, axis 1 block 2, f32, none> : (tensor<2x3xi8>, tensor<2x2xf32>) -> !matrix

  // The range is 255 wide, so the bytes stand for whole numbers.
  %x = net.constant dense<[-55.0, 0.4, 2.6, 200.0]> : tensor<4xf32>
  // CHECK: output3: 4 float32 [-55, 0, 3, 200]
  %3 = net.round_dynamic %x : tensor<4xf32>

  // The peaks give the first two blocks the scales 1 and 2.
  %y = net.constant dense<[[127.0, 2.6, -254.0, 2.6, 0.0]]> : tensor<1x5xf32>
  // CHECK: output4: 1x5 float32 [127, 3, -254, 2, 0]
  %4 = net.round_dynamic %y block 2 : tensor<1x5xf32>
  return %0, %1, %2, %3, %4 : !matrix, !matrix, !matrix, tensor<4xf32>, tensor<1x5xf32>
}
