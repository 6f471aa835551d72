// RUN: quant-opt %s | quant-run - | FileCheck %s
// RUN: quant-opt %s -o %t.onnx && quant-run %t.onnx | FileCheck %s
// RUN: sed 's/1x1x2x/2x/; s/\[\[\[1.5, -2.0\]\]\]/1.0/' %s | not quant-opt 2>&1 | FileCheck %s --check-prefix=RANK

// CHECK: output0: 1x1x2 float32 [1.5, -2]
// RANK: a pool needs a spatial axis; use the kind 'max'
!t = tensor<1x1x2xf32>
!q = tensor<1x1x2x!quant.uniform<i8:f32, 0.5>>
func.func @main() -> !t {
  %x = net.constant dense<[[[1.5, -2.0]]]> : !t
  %0 = net.barrier %x pool : !t
  %1 = net.barrier "fence" %0 max_with_lowest : !t
  %2 = net.quantize %1 : !t -> !q
  %3 = net.barrier "unfused" %2 max : !q
  %4 = net.dequantize %3 : !q -> !t
  return %4 : !t
}
