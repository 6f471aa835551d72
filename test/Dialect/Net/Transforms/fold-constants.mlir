// RUN: quant-opt %s --split-input-file --net-fold-constants --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @arithmetic
// CHECK-NEXT: %[[C:.*]] = net.constant dense<[4.000000e+00, 9.000000e+00]>
// CHECK-NEXT: net.add %arg0, %[[C]]
func.func @arithmetic(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c = net.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %0 = net.mul %c, %c : tensor<2xf32>
  %1 = net.add %x, %0 : tensor<2xf32>
  return %1 : tensor<2xf32>
}

// -----
// CHECK-LABEL: @static_extent_of_dynamic_tensor
// CHECK-NEXT: %[[C:.*]] = net.constant dense<6> : tensor<i64>
// CHECK-NEXT: return %[[C]]
func.func @static_extent_of_dynamic_tensor(%x: tensor<?x6xf32>) -> tensor<i64> {
  %shape = net.shape %x : tensor<?x6xf32> -> tensor<2xi64>
  %last = net.constant dense<-1> : tensor<i64>
  %0 = net.gather %shape, %last axis 0 : (tensor<2xi64>, tensor<i64>) -> tensor<i64>
  return %0 : tensor<i64>
}

// -----
// CHECK-LABEL: @transposes_cancel
// CHECK-NEXT: %[[E:.*]] = net.exp "e" %arg0 fused ["back", "there"]
// CHECK-NEXT: return %[[E]]
func.func @transposes_cancel(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %0 = net.exp "e" %x : tensor<2x3x4xf32>
  %1 = net.transpose "there" %0 [1, 2, 0] : tensor<2x3x4xf32> -> tensor<3x4x2xf32>
  %2 = net.transpose "back" %1 [2, 0, 1] : tensor<3x4x2xf32> -> tensor<2x3x4xf32>
  return %2 : tensor<2x3x4xf32>
}

// -----
// CHECK-LABEL: @never_folded
// CHECK: net.dequantize
// CHECK: net.expand
!q = !quant.uniform<i8:f32, 0.5>
func.func @never_folded() -> (tensor<2xf32>, tensor<4096x4096xf32>) {
  %q = net.constant dense<1> : tensor<2xi8> as tensor<2x!q>
  %0 = net.dequantize %q : tensor<2x!q> -> tensor<2xf32>
  %one = net.constant dense<1.0> : tensor<f32>
  %shape = net.constant dense<4096> : tensor<2xi64>
  %1 = net.expand %one, %shape : (tensor<f32>, tensor<2xi64>) -> tensor<4096x4096xf32>
  return %0, %1 : tensor<2xf32>, tensor<4096x4096xf32>
}

// -----
func.func @fails() -> tensor<i64> {
  %zero = net.constant dense<0> : tensor<i64>
  // expected-error @+1 {{node 'd' (net.div): integer division by zero}}
  %0 = net.div "d" %zero, %zero : tensor<i64>
  return %0 : tensor<i64>
}

// -----

// A result that is far larger than its operands would grow the file.
// CHECK-LABEL: @growth
// CHECK: net.tile
func.func @growth() -> tensor<512x1024xi64> {
  %c = net.constant dense<[[1, 2]]> : tensor<1x2xi64>
  %r = net.constant dense<512> : tensor<2xi64>
  %0 = net.tile %c, %r : (tensor<1x2xi64>, tensor<2xi64>) -> tensor<512x1024xi64>
  return %0 : tensor<512x1024xi64>
}

// -----
// CHECK-LABEL: @extents_of_a_recurrent_layer
// CHECK: net.recurrent {{.*}} -> (tensor<5x1x2x1xf32>, tensor<1x2x1xf32>)
func.func @extents_of_a_recurrent_layer(%x: tensor<5x2x1xf32>, %w: tensor<1x1x1xf32>) -> tensor<1x?x1xf32> {
  %0:2 = net.recurrent rnn forward %x, %w, %w {activations = ["Tanh"]}
      : (tensor<5x2x1xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>) -> (tensor<?x1x?x1xf32>, tensor<1x?x1xf32>)
  return %0#1 : tensor<1x?x1xf32>
}
