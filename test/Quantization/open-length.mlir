// No static range depends on an open length.

// RUN: quant-opt %s --print-quantization-plan -o /dev/null | FileCheck %s
// RUN: quant-opt %s --configure=input_shapes=12x4 --print-quantization-plan -o /dev/null | FileCheck %s --check-prefix=STATIC
// RUN: quant-opt %s --configure="strict float_node_list=p,sum,bounded" --print-quantization-plan -o /dev/null | FileCheck %s --check-prefix=STATIC
// RUN: quant-opt %s --configure=target=tosa --print-quantization-plan -o /dev/null | FileCheck %s --check-prefix=STATIC
// RUN: echo '{"layer_overrides": {"matmul": {"activation_bits": 8}}}' > %t.json
// RUN: quant-opt %s --configure=config=%t.json --print-quantization-plan -o /dev/null | FileCheck %s --check-prefix=STATIC

// CHECK: scores (matmul) runs in float: it makes the scores of attention over an open length
// CHECK: mix (matmul) runs in float: probabilities over an open length may round to zero
// CHECK: out (matmul) runs on integers
// CHECK: head (matmul) runs in float: a sum over an open length {{.*}}, so only the weights are quantized
// CHECK: last (matmul) runs on integers

// STATIC: scores (matmul) runs on integers
// STATIC: mix (matmul) runs on integers
// STATIC: head (matmul) runs on integers

!t = tensor<?x4xf32>
!rows = tensor<?x?xf32>
!one = tensor<1x4xf32>
!w = tensor<4x4xf32>
func.func @main(%x: !t) -> !one {
  %w = net.constant dense<0.5> : !w
  %s = net.matmul "scores" %x, %x transposed : (!t, !t) -> !rows
  %p = net.softmax "p" %s axis 1 : !rows
  %m = net.matmul "mix" %p, %x : (!rows, !t) -> !t
  %o = net.matmul "out" %m, %w : (!t, !w) -> !t
  %r = net.reduce "sum" %o sum axes [0] keep_dims : !t -> !one
  %h = net.matmul "head" %r, %w : (!one, !w) -> !one
  %b = net.tanh "bounded" %h : !one
  %y = net.matmul "last" %b, %w : (!one, !w) -> !one
  return %y : !one
}
