// RUN: quant-opt %s --split-input-file --net-fuse | FileCheck %s

// CHECK-LABEL: @chain
// CHECK-NEXT: %[[W:.*]] = net.constant dense<{{.*}}2.000000e+00{{.*}}1.200000e+01{{.*}}>
// CHECK-NEXT: %[[B:.*]] = net.constant dense<[-1.000000e+00, -8.000000e+00]>
// CHECK-NEXT: net.conv "conv" %arg0, %[[W]], %[[B]] pads [1, 0] clamp [0.0, inf] fused ["pad", "norm", "shift", "relu"]
// CHECK-NEXT: return
!y = tensor<1x2x4xf32>
!c = tensor<2xf32>
func.func @chain(%x: tensor<1x1x3xf32>) -> !y {
  %pads = net.constant dense<[0, 0, 1, 0, 0, 0]> : tensor<6xi64>
  %w = net.constant dense<[[[1.0]], [[3.0]]]> : tensor<2x1x1xf32>
  %c = net.constant dense<[2.0, 4.0]> : !c
  %one = net.constant dense<1.0> : !c
  %shift = net.constant dense<[[1.0], [8.0]]> : tensor<2x1xf32>
  %0 = net.pad "pad" %x, %pads constant : (tensor<1x1x3xf32>, tensor<6xi64>) -> tensor<1x1x4xf32>
  %1 = net.conv "conv" %0, %w : (tensor<1x1x4xf32>, tensor<2x1x1xf32>) -> !y
  %2 = net.batch_norm "norm" %1, %c, %c, %one, %one {epsilon = 0.0 : f32} : (!y, !c, !c, !c, !c) -> !y
  %3 = net.sub "shift" %2, %shift : (!y, tensor<2x1xf32>) -> !y
  %4 = net.clamp "relu" %3 to [0.0, inf] : !y
  return %4 : !y
}

// -----
// CHECK-LABEL: @left_alone
// CHECK: net.matmul "a" %arg0, %{{[0-9]+}} :
// CHECK: net.add "per_row"
// CHECK: net.matmul "b" %arg0, %{{[0-9]+}} :
// CHECK: net.clamp "second_reader"
// CHECK: net.matmul "c" {{.*}} clamp [0.0, inf]
// CHECK: net.mul "after_clamp"
!t = tensor<2x2xf32>
func.func @left_alone(%x: !t) -> (!t, !t, !t, !t) {
  %w = net.constant dense<1.0> : !t
  %rows = net.constant dense<[[1.0], [2.0]]> : tensor<2x1xf32>
  %minus = net.constant dense<-1.0> : tensor<f32>
  %a = net.matmul "a" %x, %w : (!t, !t) -> !t
  %0 = net.add "per_row" %a, %rows : (!t, tensor<2x1xf32>) -> !t
  %b = net.matmul "b" %x, %w : (!t, !t) -> !t
  %1 = net.clamp "second_reader" %b to [0.0, inf] : !t
  %c = net.matmul "c" %x, %w clamp [0.0, inf] : (!t, !t) -> !t
  %2 = net.mul "after_clamp" %c, %minus : (!t, tensor<f32>) -> !t
  return %0, %1, %b, %2 : !t, !t, !t, !t
}

// -----
// CHECK-LABEL: @spatial_mean
// CHECK-NEXT: net.global_avg_pool "mean"
// CHECK-NEXT: net.flatten {{.*}} -> tensor<?x3xf32>
func.func @spatial_mean(%x: tensor<?x3x5x5xf32>) -> tensor<?x3xf32> {
  %0 = net.reduce "mean" %x mean axes [3, 2] : tensor<?x3x5x5xf32> -> tensor<?x3xf32>
  return %0 : tensor<?x3xf32>
}

// -----
// A crop goes only if the convolution would not have read what it drops.
// CHECK-LABEL: @crops
// CHECK:       net.slice "crop"
// CHECK:       net.conv "skips" %arg0
// CHECK:       net.conv "reads" %{{[0-9]}}
func.func @crops(%x: tensor<1x1x4xf32>, %w: tensor<1x1x1xf32>) -> (tensor<1x1x2xf32>, tensor<1x1x3xf32>) {
  %start = net.constant dense<0> : tensor<1xi64>
  %end = net.constant dense<3> : tensor<1xi64>
  %0 = net.slice "crop" %x, %start, %end axes [2] : (tensor<1x1x4xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<1x1x3xf32>
  %1 = net.conv "skips" %0, %w strides [2] : (tensor<1x1x3xf32>, tensor<1x1x1xf32>) -> tensor<1x1x2xf32>
  %2 = net.conv "reads" %0, %w : (tensor<1x1x3xf32>, tensor<1x1x1xf32>) -> tensor<1x1x3xf32>
  return %1, %2 : tensor<1x1x2xf32>, tensor<1x1x3xf32>
}

// -----
// CHECK-LABEL: @cropped_channels
// CHECK:       %[[HALF:.*]] = net.slice
// CHECK-NEXT:  net.conv %[[HALF]],
func.func @cropped_channels(%x: tensor<1x4x3xf32>, %w: tensor<1x2x1xf32>) -> tensor<1x1x3xf32> {
  %start = net.constant dense<0> : tensor<1xi64>
  %end = net.constant dense<2> : tensor<1xi64>
  %0 = net.slice %x, %start, %end axes [1] : (tensor<1x4x3xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<1x2x3xf32>
  %1 = net.conv %0, %w : (tensor<1x2x3xf32>, tensor<1x2x1xf32>) -> tensor<1x1x3xf32>
  return %1 : tensor<1x1x3xf32>
}
