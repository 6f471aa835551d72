// RUN: quant-opt %s --canonicalize --cse | FileCheck %s

// Upstream's casts would fold to %x, and so undo the quantization.

!q = !quant.uniform<u8:f32, 0.5>

// CHECK: %[[Q:.*]] = net.quantize %arg0
// CHECK: %[[DQ:.*]] = net.dequantize %[[Q]]
// CHECK: net.exp "a" %[[DQ]]
// CHECK: net.exp "b" %[[DQ]]
// CHECK-NOT: unused
func.func @main(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %q = net.quantize %x : tensor<2xf32> -> tensor<2x!q>
  %y = net.dequantize %q : tensor<2x!q> -> tensor<2xf32>
  %a = net.exp "a" %y : tensor<2xf32>
  %b = net.exp "b" %y : tensor<2xf32>
  %c = net.exp "unused" %y : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}
