// A state is not rounded on its way from its input to its output.

// RUN: quant-opt %s --print-quantization-plan -o /dev/null | FileCheck %s
// RUN: quant-opt %s --configure=target=tosa --print-quantization-plan -o /dev/null | FileCheck %s --check-prefix=TOSA

// A plan with such layers can be taken up again.
// RUN: quant-opt %s --place-nodes | quant-opt --quantize | FileCheck %s --check-prefix=IR

// CHECK:      drive (matmul) runs on integers
// CHECK:      logit (matmul) runs in float: it carries a state, {{.*}}, so only the weights are quantized
// CHECK:      turned (matmul) runs in float: it carries a state, whose errors would add up over the steps{{$}}
// CHECK:      next (add) runs in float: it carries a state
// CHECK:      parameters: uint8 with scale 0.125
// CHECK-NEXT: rule: it follows a slow state, so its range has room to grow
// CHECK-NEXT: head (matmul) runs on integers

// TOSA:      h (input)
// TOSA:      group: [[GROUP:.*]]
// TOSA:      next (add) runs on integers
// TOSA:      group: [[GROUP]]
// TOSA:      parameters: int16
// TOSA-NEXT: parameters: int8
// TOSA-NEXT: rule: it carries a state, so its default is the widest type

// IR: %[[W:.*]] = net.decode
// IR: net.matmul "logit" %arg1, %[[W]]
// IR: net.add "next" {{.*}} : tensor<1x2xf32>

!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t {net.name = "x"}, %h: !t {net.name = "h"}) -> (!t {net.name = "y"}, !t {net.name = "h_out"}) {
  %w = net.constant dense<[[0.6, 0.8], [-0.8, 0.6]]> : !w
  %x_ = net.observe %x range [-1.0, 1.0] : !t
  %h_ = net.observe %h range [-8.0, 8.0] : !t
  %u = net.matmul "drive" %x_, %w : (!t, !w) -> !t
  %u_ = net.observe %u range [-1.0, 1.0] : !t
  %l = net.matmul "logit" %h_, %w : (!t, !w) -> !t
  %l_ = net.observe %l range [-8.0, 8.0] : !t
  %g = net.sigmoid "gate" %l_ : !t
  %g_ = net.observe %g range [0.0, 1.0] : !t
  %a = net.matmul "turned" %h_, %w : (!t, !w) -> !t
  %a_ = net.observe %a range [-8.0, 8.0] : !t
  %k = net.mul "kept" %a_, %g_ : !t
  %k_ = net.observe %k range [-8.0, 8.0] : !t
  %n = net.add "next" %k_, %u_ : !t
  %n_ = net.observe %n range [-8.0, 8.0] : !t
  %y = net.matmul "head" %n_, %w : (!t, !w) -> !t
  %y_ = net.observe %y range [-8.0, 8.0] : !t
  return %y_, %n_ : !t, !t
}
