// RUN: quant-opt %s --net-recognize-normalizations --net-fuse --split-input-file | FileCheck %s

!t = tensor<3x4xf32>
!r = tensor<3x1xf32>
!s = tensor<f32>
// CHECK-LABEL: @pytorch
// CHECK:       net.layer_norm "norm" %arg0, %{{[0-9]+}} fused
// CHECK-SAME:    epsilon = 2.5
// CHECK-NEXT:  return
func.func @pytorch(%x: !t) -> !t {
  %two = net.constant dense<2.0> : !s
  %epsilon = net.constant dense<0.25> : !s
  %scale = net.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %0 = net.reduce %x mean axes [1] keep_dims : !t -> !r
  %1 = net.sub "centre" %x, %0 : (!t, !r) -> !t
  %2 = net.pow %1, %two : (!t, !s) -> !t
  %3 = net.reduce %2 mean axes [1] keep_dims : !t -> !r
  %4 = net.add %3, %epsilon : (!r, !s) -> !r
  %5 = net.sqrt %4 : !r
  %6 = net.div "norm" %1, %5 : (!t, !r) -> !t
  %7 = net.mul %6, %scale : (!t, tensor<4xf32>) -> !t
  return %7 : !t
}

// -----
!t = tensor<3x4xf32>
!r = tensor<3x1xf32>
!s = tensor<f32>
// CHECK-LABEL: @tensorflow
// CHECK:       net.layer_norm %arg0, %{{[0-9]+}}, %{{[0-9]+}} {
// CHECK-NEXT:  return
func.func @tensorflow(%x: !t) -> !t {
  %epsilon = net.constant dense<0.25> : !s
  %scale = net.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %0 = net.reduce %x mean axes [1] keep_dims : !t -> !r
  %1 = net.sub %x, %0 : (!t, !r) -> !t
  %2 = net.mul %1, %1 : !t
  %3 = net.reduce %2 mean axes [1] keep_dims : !t -> !r
  %4 = net.add %3, %epsilon : (!r, !s) -> !r
  %5 = net.sqrt %4 : !r
  %6 = net.reciprocal %5 : !r
  %7 = net.mul %6, %scale : (!r, tensor<4xf32>) -> !t
  %8 = net.mul %x, %7 : !t
  %9 = net.mul %0, %7 : (!r, !t) -> !t
  %10 = net.sub %scale, %9 : (tensor<4xf32>, !t) -> !t
  %11 = net.add %8, %10 : !t
  return %11 : !t
}

// -----
!t = tensor<3x4xf32>
!r = tensor<3x1xf32>
!s = tensor<f32>
// CHECK-LABEL: @root_mean_square
// CHECK-NEXT:  net.layer_norm %arg0 rms
// CHECK-NEXT:  return
func.func @root_mean_square(%x: !t) -> !t {
  %quarter = net.constant dense<0.25> : !s
  %power = net.constant dense<-0.5> : !s
  %0 = net.mul %x, %x : !t
  %1 = net.reduce %0 sum axes [1] keep_dims : !t -> !r
  %2 = net.mul %1, %quarter : (!r, !s) -> !r
  %3 = net.add %2, %quarter : (!r, !s) -> !r
  %4 = net.pow %3, %power : (!r, !s) -> !r
  %5 = net.mul %4, %x : (!r, !t) -> !t
  return %5 : !t
}

// -----
!t = tensor<3x4xf32>
!r = tensor<3x1xf32>
// CHECK-LABEL: @softmax
// CHECK-NEXT:  net.softmax %arg0 axis 1
// CHECK-NEXT:  return
func.func @softmax(%x: !t) -> !t {
  %0 = net.reduce %x max axes [1] keep_dims : !t -> !r
  %1 = net.sub %x, %0 : (!t, !r) -> !t
  %2 = net.exp %1 : !t
  %3 = net.reduce %2 sum axes [1] keep_dims : !t -> !r
  %4 = net.div %2, %3 : (!t, !r) -> !t
  return %4 : !t
}

// -----
// The guard goes if each row keeps a score, and stays if the mask closes one.
// CHECK-LABEL: @guarded
// CHECK:       net.softmax "open"
// CHECK-NOT:   net.select "open"
// CHECK:       net.select "closed"
!s = tensor<2x2xf32>
!b = tensor<2x2xi1>
func.func @guarded(%x: !s) -> (!s, !s) {
  %zero = net.constant dense<0.0> : tensor<f32>
  %causal = net.constant dense<[[0.0, 0xFF800000], [0.0, 0.0]]> : !s
  %empty = net.constant dense<[[0xFF800000, 0xFF800000], [0.0, 0.0]]> : !s
  %scores = net.matmul %x, %x : (!s, !s) -> !s
  %0 = net.add %scores, %causal : !s
  %1 = net.softmax %0 axis 1 : !s
  %2 = net.compare %1 ne %1 : (!s, !s) -> !b
  %3 = net.select "open" %2, %zero, %1 : (!b, tensor<f32>, !s) -> !s
  %4 = net.add %scores, %empty : !s
  %5 = net.softmax %4 axis 1 : !s
  %6 = net.compare %5 ne %5 : (!s, !s) -> !b
  %7 = net.select "closed" %6, %zero, %5 : (!b, tensor<f32>, !s) -> !s
  return %3, %7 : !s, !s
}
