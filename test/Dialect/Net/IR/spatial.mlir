// RUN: quant-opt %s | quant-opt --net-fold-constants | FileCheck %s

!in = tensor<?x4x8x5xf32>
!any = tensor<?x?x?x?xf32>
func.func @main(%x: !in) -> (!any, !any, !any, tensor<?x?xf32>, !any, !any, !any) {
  // CHECK: net.max_pool %arg0 kernel [3, 2] strides [2, 2] ceil_mode : {{.*}} -> tensor<?x4x4x3xf32>
  %0 = net.max_pool %x kernel [3, 2] strides [2, 2] ceil_mode : !in -> !any
  // A last window that would start in the padding does not count.
  // CHECK: net.avg_pool {{.*}} ceil_mode count_padding : {{.*}} -> tensor<?x4x8x3xf32>
  %1 = net.avg_pool %x kernel [1, 2] strides [1, 2] pads [0, 1, 0, 1] ceil_mode count_padding : !in -> !any
  // CHECK: net.global_avg_pool {{.*}} -> tensor<?x4x1x1xf32>
  %2 = net.global_avg_pool %x : !in -> !any
  // CHECK: net.reduce %arg0 max axes [0, 2] : {{.*}} -> tensor<4x5xf32>
  %3 = net.reduce %x max axes [0, 2] : !in -> tensor<?x?xf32>
  // CHECK: net.softmax %arg0 axis 1 log : tensor<?x4x8x5xf32>
  %4 = net.softmax %x axis 1 log : !in -> !any
  // CHECK: net.resize {{.*}} nearest asymmetric rounding floor : {{.*}} -> tensor<?x4x4x12xf32>
  %factors = net.constant dense<[1.0, 1.0, 0.6, 2.5]> : tensor<4xf32>
  %5 = net.resize %x, %factors nearest asymmetric rounding floor : (!in, tensor<4xf32>) -> !any
  // CHECK: net.resize {{.*}} cubic half_pixel exclude_outside : {{.*}} -> tensor<1x4x3x3xf32>
  %sizes = net.constant dense<[1, 4, 3, 3]> : tensor<4xi64>
  %6 = net.resize %x, %sizes cubic half_pixel exclude_outside : (!in, tensor<4xi64>) -> !any
  return %0, %1, %2, %3, %4, %5, %6 : !any, !any, !any, tensor<?x?xf32>, !any, !any, !any
}
