// The rules of --place-nodes for what rounding would ruin.

// RUN: quant-opt %s --split-input-file --place-nodes 2>/dev/null | FileCheck %s
// RUN: quant-opt %s --split-input-file --configure=target=tosa --place-nodes 2>/dev/null | FileCheck %s --check-prefix=TOSA

// TOSA-NOT: it feeds

// A front end stays in float as far back as the input.
// CHECK: "transform" {{.*}}it feeds a logarithm or a division
// CHECK: "filters" {{.*}}it feeds a logarithm or a division
// CHECK: "learned" {{.*}}#net.placement<quantized
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %w = net.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %0 = net.matmul "transform" %x, %w : (!t, !t) -> !t
  %1 = net.mul %0, %0 : !t
  %2 = net.matmul "filters" %1, %w : (!t, !t) -> !t
  %3 = net.observe %2 range [1.0e-6, 8.0] : !t
  %4 = net.log %3 : !t
  %5 = net.matmul "learned" %4, %w : (!t, !t) -> !t
  return %5 : !t
}

// -----

// Behind an activation function, only the layer that feeds the pole does.
// CHECK: "hidden" {{.*}}#net.placement<quantized
// CHECK: "near" {{.*}}it feeds a logarithm or a division
// CHECK: "far" {{.*}}#net.placement<quantized
// CHECK: "signed" {{.*}}it feeds a root
!t = tensor<2x2xf32>
func.func @main(%x: !t) -> (!t, !t, !t) {
  %w = net.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %0 = net.matmul "hidden" %x, %w : (!t, !t) -> !t
  %h = net.tanh %0 : !t
  %1 = net.matmul "near" %h, %w : (!t, !t) -> !t
  %2 = net.observe %1 range [0.001, 8.0] : !t
  %3 = net.reciprocal %2 : !t
  %4 = net.matmul "far" %h, %w transposed : (!t, !t) -> !t
  %5 = net.observe %4 range [2.0, 8.0] : !t
  %6 = net.reciprocal %5 : !t
  %7 = net.matmul "signed" %h, %h : (!t, !t) -> !t
  %8 = net.observe %7 range [0.0, 8.0] : !t
  %9 = net.sqrt %8 : !t
  return %3, %6, %9 : !t, !t, !t
}

// -----

// Positions count on past the samples, and a mask does not.
// CHECK: "angles" {{.*}}it reads positions
// CHECK: "masked" {{.*}}#net.placement<quantized
!t = tensor<2x2xf32>
func.func @main(%positions: tensor<2x2xi64>, %mask: tensor<2x2xi64>) -> (!t, !t) {
  %w = net.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %0 = net.cast %positions : tensor<2x2xi64> -> !t
  %1 = net.observe %0 range [0.0, 63.0] : !t
  %2 = net.matmul "angles" %1, %w : (!t, !t) -> !t
  %3 = net.cast %mask : tensor<2x2xi64> -> !t
  %4 = net.observe %3 range [0.0, 1.0] : !t
  %5 = net.matmul "masked" %4, %w : (!t, !t) -> !t
  return %2, %5 : !t, !t
}

// -----

// CHECK: "state" {{.*}}zero in every sample
!t = tensor<2x2xf32>
func.func @main(%h: !t) -> !t {
  %w = net.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %0 = net.observe %h range [0.0, 0.0] : !t
  %1 = net.matmul "state" %0, %w : (!t, !t) -> !t
  return %1 : !t
}
