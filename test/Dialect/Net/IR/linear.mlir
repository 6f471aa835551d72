// RUN: quant-opt %s | quant-opt --net-fold-constants | FileCheck %s

// Each result is declared without extents, so the checks show what is inferred.

!any = tensor<?x?x?x?xf32>
func.func @main(%x: tensor<?x4x9x?xf32>, %w: tensor<4x2x3x3xf32>, %c: tensor<4xf32>,
                %a: tensor<5x1x2x3xf32>, %b: tensor<7x4x3xf32>) -> (!any, !any, !any, !any, !any) {
  // CHECK: net.conv "c" %arg0, %arg1, %arg2 strides [2, 1] dilations [2, 1] pads [0, 1, 2, 1] groups 2 clamp [0.0, 6.0] : {{.*}} -> tensor<?x4x4x?xf32>
  %0 = net.conv "c" %x, %w, %c groups 2 clamp [0.0, 6.0] strides [2, 1] dilations [2, 1] pads [0, 1, 2, 1]
      : (tensor<?x4x9x?xf32>, tensor<4x2x3x3xf32>, tensor<4xf32>) -> !any
  // CHECK: net.conv %arg0, %arg1 strides [2, 2] groups 2 auto_pad same_lower : {{.*}} -> tensor<?x4x5x?xf32>
  %1 = net.conv %x, %w strides [2, 2] groups 2 auto_pad same_lower
      : (tensor<?x4x9x?xf32>, tensor<4x2x3x3xf32>) -> !any
  // CHECK: net.conv_transpose {{.*}} groups 4 output_padding [1, 0] : {{.*}} -> tensor<?x8x19x?xf32>
  %2 = net.conv_transpose %x, %w strides [2, 2] pads [1, 0, 0, 0] groups 4 output_padding [1, 0]
      : (tensor<?x4x9x?xf32>, tensor<4x2x3x3xf32>) -> !any
  // CHECK: net.matmul %arg3, %arg4, %arg2 transposed : {{.*}} -> tensor<5x7x2x4xf32>
  %3 = net.matmul %a, %b, %c transposed : (tensor<5x1x2x3xf32>, tensor<7x4x3xf32>, tensor<4xf32>) -> !any
  // CHECK: net.batch_norm {{.*}} {epsilon = 5.000000e-01 : f32} : {{.*}} -> tensor<?x4x9x?xf32>
  %4 = net.batch_norm %x, %c, %c, %c, %c {epsilon = 0.5 : f32}
      : (tensor<?x4x9x?xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> !any
  return %0, %1, %2, %3, %4 : !any, !any, !any, !any, !any
}
