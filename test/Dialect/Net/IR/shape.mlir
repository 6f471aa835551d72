// RUN: quant-opt %s | quant-opt --net-fold-constants | FileCheck %s

!in = tensor<?x8x1x5xf32>
!r2 = tensor<?x?xf32>
!r3 = tensor<?x?x?xf32>
!r4 = tensor<?x?x?x?xf32>
!pair = tensor<2xi64>
func.func @main(%x: !in, %i: tensor<3xi32>) -> (!r2, !r2, !r3, !r4, !r4, !r4, !r4, !r4, !r4, !r4, !r4) {
  // The dynamic extent is kept, so it cancels out.
  // CHECK: net.reshape {{.*}} -> tensor<?x40xf32>
  %keep = net.constant dense<[0, -1]> : !pair
  %0 = net.reshape %x, %keep : (!in, !pair) -> !r2
  // CHECK: net.flatten %arg0 axis 2 : {{.*}} -> tensor<?x5xf32>
  %1 = net.flatten %x axis 2 : !in -> !r2
  // CHECK: net.squeeze %arg0 axes [2] : {{.*}} -> tensor<?x8x5xf32>
  %2 = net.squeeze %x axes [2] : !in -> !r3
  // CHECK: net.unsqueeze {{.*}} axes [3, 0] : {{.*}} -> tensor<1x?x40x1xf32>
  %3 = net.unsqueeze %0 axes [3, 0] : !r2 -> !r4
  // CHECK: net.transpose %arg0 [3, 0, 1, 2] : {{.*}} -> tensor<5x?x8x1xf32>
  %4 = net.transpose %x [3, 0, 1, 2] : !in -> !r4
  // CHECK: net.depth_to_space %arg0 block 2 channels_first : {{.*}} -> tensor<?x2x2x10xf32>
  %5 = net.depth_to_space %x block 2 channels_first : !in -> !r4
  // CHECK: net.shape
  // CHECK: net.expand {{.*}} -> tensor<5x?x8x5xf32>
  %shape = net.shape %4 : !r4 -> tensor<4xi64>
  %row = net.constant dense<1.0> : tensor<5xf32>
  %6 = net.expand %row, %shape : (tensor<5xf32>, tensor<4xi64>) -> !r4
  // CHECK: net.slice {{.*}} axes [1, 3] steps [3, -2] : {{.*}} -> tensor<?x3x1x2xf32>
  %starts = net.constant dense<[1, -2]> : !pair
  %ends = net.constant dense<[99, -9223372036854775808]> : !pair
  %7 = net.slice %x, %starts, %ends axes [1, 3] steps [3, -2] : (!in, !pair, !pair) -> !r4
  // CHECK: net.gather %arg0, %arg1 axis 1 : {{.*}} -> tensor<?x3x1x5xf32>
  %8 = net.gather %x, %i axis 1 : (!in, tensor<3xi32>) -> !r4
  // CHECK: net.pad {{.*}} edge : {{.*}} -> tensor<?x7x4x5xf32>
  %pads = net.constant dense<[0, -1, 1, 0, 0, 0, 2, 0]> : tensor<8xi64>
  %9 = net.pad %x, %pads edge : (!in, tensor<8xi64>) -> !r4
  // CHECK: net.concat {{.*}} axis 1 : {{.*}} -> tensor<?x11x1x5xf32>
  %10 = net.concat %x, %8 axis 1 : (!in, !r4) -> !r4
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10 : !r2, !r2, !r3, !r4, !r4, !r4, !r4, !r4, !r4, !r4, !r4
}
