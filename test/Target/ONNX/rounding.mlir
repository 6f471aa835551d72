// Without a runtime's kernels, the file says just what the ops compute.
// RUN: quant-opt %s | quant-run - | FileCheck %s
// RUN: sed 's/net.round_dynamic %%0/& block 2/' %s | not quant-translate --export-onnx -o %t.onnx 2>&1 | FileCheck %s --check-prefix=BLOCKS
// RUN: quant-opt %s -o %t.onnx && grep -q DynamicQuantizeLinear %t.onnx && quant-run %t.onnx | FileCheck %s

// CHECK: output0: 2 float32 [1, 255]
// BLOCKS: ONNX cannot express 'net.round_dynamic'
func.func @main() -> tensor<2xf32> {
  %0 = net.constant dense<[1.25, 255.0]> : tensor<2xf32>
  %1 = net.round_dynamic %0 : tensor<2xf32>
  return %1 : tensor<2xf32>
}
