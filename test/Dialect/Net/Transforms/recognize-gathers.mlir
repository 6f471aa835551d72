// RUN: quant-opt %s --split-input-file --net-recognize-gathers | FileCheck %s

// CHECK-LABEL: @reflection
// CHECK:       net.constant dense<[0, 0, 1, 0, 0, 1]>
// CHECK-NEXT:  net.pad "padded" %arg0, %{{.*}} reflect
// CHECK-NEXT:  return
func.func @reflection(%x: tensor<1x2x3xf32>) -> tensor<1x2x5xf32> {
  %flat = net.constant dense<6> : tensor<1xi64>
  %indices = net.constant dense<[[[1, 0, 1, 2, 1], [4, 3, 4, 5, 4]]]> : tensor<1x2x5xi32>
  %0 = net.reshape %x, %flat : (tensor<1x2x3xf32>, tensor<1xi64>) -> tensor<6xf32>
  %1 = net.gather "padded" %0, %indices axis 0 : (tensor<6xf32>, tensor<1x2x5xi32>) -> tensor<1x2x5xf32>
  return %1 : tensor<1x2x5xf32>
}

// -----
// CHECK-LABEL: @linear
// CHECK:       net.resize %arg0, %{{.*}} linear align_corners
// CHECK-NEXT:  return
!y = tensor<1x1x5xf32>
func.func @linear(%x: tensor<1x1x3xf32>) -> !y {
  %flat = net.constant dense<3> : tensor<1xi64>
  %below = net.constant dense<[[[0, 0, 1, 1, 2]]]> : tensor<1x1x5xi32>
  %above = net.constant dense<[[[0, 1, 1, 2, 2]]]> : tensor<1x1x5xi32>
  %half = net.constant dense<0.5> : tensor<f32>
  %0 = net.reshape %x, %flat : (tensor<1x1x3xf32>, tensor<1xi64>) -> tensor<3xf32>
  %1 = net.gather %0, %below axis 0 : (tensor<3xf32>, tensor<1x1x5xi32>) -> !y
  %2 = net.gather %0, %above axis 0 : (tensor<3xf32>, tensor<1x1x5xi32>) -> !y
  %3 = net.add %1, %2 : !y
  %4 = net.mul %3, %half : (!y, tensor<f32>) -> !y
  return %4 : !y
}

// -----
// No op picks these elements.
// CHECK-LABEL: @shuffle
// CHECK:       net.gather
// CHECK-NEXT:  return
func.func @shuffle(%x: tensor<1x1x3xf32>) -> tensor<1x1x5xf32> {
  %flat = net.constant dense<3> : tensor<1xi64>
  %indices = net.constant dense<[[[2, 0, 1, 1, 0]]]> : tensor<1x1x5xi32>
  %0 = net.reshape %x, %flat : (tensor<1x1x3xf32>, tensor<1xi64>) -> tensor<3xf32>
  %1 = net.gather %0, %indices axis 0 : (tensor<3xf32>, tensor<1x1x5xi32>) -> tensor<1x1x5xf32>
  return %1 : tensor<1x1x5xf32>
}
