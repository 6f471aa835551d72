// RUN: split-file %s %t
// RUN: quant-opt %t/moved.mlir --configure=mode=Max --choose-scales -o %t/chosen.mlir
// RUN: FileCheck %s < %t/chosen.mlir
// RUN: quant-opt %t/chosen.mlir --choose-scales | diff - %t/chosen.mlir

// What only moves elements shares their scale. The float result needs none.
// CHECK:      net.scale_groups = [
// CHECK-SAME:   #net.scale_group<tensors = ["x"], affine = [!quant.uniform<u8:f32, 1.000000e+00>]>,
// CHECK-SAME:   #net.scale_group<tensors = ["first", "moved"], affine = [!quant.uniform<u8:f32, 5.000000e-01:128>]>]

// RUN: quant-opt %t/moved.mlir --configure="mode=Max config=%t/wide.yaml" --choose-scales | FileCheck %s --check-prefix=WIDE
// WIDE: #net.scale_group<tensors = ["first", "moved"], affine = [!quant.uniform<u8:f32, 5.000000e-01:128>], symmetric = [!quant.uniform<i16:f32, 0.00195{{[0-9]*}}>]>

// A sum joins the operand that fills its range, but not the one that would lose.
// RUN: quant-opt %t/sum.mlir --configure=mode=Max --choose-scales | FileCheck %s --check-prefix=SUM
// RUN: quant-opt %t/sum.mlir --configure="mode=Max cross_layer=false" --choose-scales | FileCheck %s --check-prefix=APART
// SUM:   tensors = ["large", "sum"], {{[^#]*}} pinned = true>, #net.scale_group<tensors = ["small"], {{[^#]*}}>]
// APART: tensors = ["large"], {{.*}}<tensors = ["small"], {{.*}}<tensors = ["sum"], {{[^#]*}}>]

// What is only copied into a concatenation has no step of its own to lose.
// RUN: sed 's/net.add "sum" %2, %4 : !t/net.concat "sum" %2, %4 axis 0 : (!t, !t) -> !t/; s/<1x2x/<?x2x/' %t/sum.mlir \
// RUN:   | quant-opt --configure=mode=Max --choose-scales | FileCheck %s --check-prefix=CONCAT
// CONCAT: tensors = ["large", "small", "sum"], {{[^#]*}} pinned = true>]

// A mask ends 12 under the least score, and not at its own -10000.
// RUN: quant-opt %t/masked.mlir --configure="mode=Max target=tosa" --choose-scales | FileCheck %s --check-prefix=MASK
// MASK: #net.scale_group<tensors = ["mask"], affine = [!quant.uniform<i8:f32, 0.0627{{[0-9]*}}:127>], pinned = true>
// MASK: #net.scale_group<tensors = ["masked"], affine = [!quant.uniform<i8:f32, 0.0627{{[0-9]*}}:95>], pinned = true>
// MASK: #net.scale_group<tensors = ["softmax"], affine = [!quant.uniform<i8:f32, 3.906250e-03:-128>], pinned = true>

// RUN: quant-opt %t/moved.mlir --configure=weight_only --choose-scales | FileCheck %s --check-prefix=NONE
// NONE-NOT: net.scale_groups
// NONE:     func.func

// RUN: quant-opt %t/unobserved.mlir --choose-scales --verify-diagnostics
// RUN: not quant-opt %t/moved.mlir --configure="asymmetry=false activations.q_type=uint8" --choose-scales 2>&1 \
// RUN:   | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: error: node 'first' (net.matmul): 'first' has negative values, which symmetric uint8 cannot hold

//--- wide.yaml
layer_overrides: {second: {activation_bits: 16, asymmetry: false}}

//--- moved.mlir
!t = tensor<2x2xf32>
func.func @main(%x: !t {net.name = "x"}) -> !t {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !t
  %0 = net.observe %x range [0.0, 255.0] : !t
  %1 = net.matmul "first" %0, %w : (!t, !t) -> !t
  %2 = net.observe %1 range [-64.0, 63.5] : !t
  %3 = net.transpose "moved" %2 [1, 0] : !t
  %4 = net.matmul "second" %3, %w : (!t, !t) -> !t
  return %4 : !t
}

//--- sum.mlir
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %0 = net.observe %x range [-1.0, 1.0] : !t
  %1 = net.matmul "large" %0, %w : (!t, !w) -> !t
  %2 = net.observe %1 range [-10.0, 10.0] : !t
  %3 = net.matmul "small" %0, %w : (!t, !w) -> !t
  %4 = net.observe %3 range [-0.25, 0.25] : !t
  %5 = net.add "sum" %2, %4 : !t
  %6 = net.observe %5 range [-10.25, 10.25] : !t
  %7 = net.matmul "last" %6, %w : (!t, !w) -> !t
  return %7 : !t
}

//--- masked.mlir
!t = tensor<2x2xf32>
func.func @main(%x: !t, %mask: !t {net.name = "mask"}) -> !t {
  %0 = net.observe %x range [-1.0, 1.0] : !t
  %1 = net.observe %mask range [-10000.0, 0.0] : !t
  %2 = net.matmul "scores" %0, %0 : (!t, !t) -> !t
  %3 = net.observe %2 range [-2.0, 2.0] : !t
  %4 = net.add "masked" %3, %1 : !t
  %5 = net.observe %4 range [-10002.0, 2.0] : !t
  %6 = net.softmax "softmax" %5 axis 1 : !t
  return %6 : !t
}

//--- unobserved.mlir
!t = tensor<2x2xf32>
func.func @main(%x: !t, %y: !t {net.name = "y"}) -> !t {
  %0 = net.observe %x range [-1.0, 1.0] : !t
  // expected-error @+1 {{there are no statistics for 'y'; run --calibrate first}}
  %1 = net.matmul %0, %y : (!t, !t) -> !t
  return %1 : !t
}
