// RUN: quant-opt %s --emit-bytecode | quant-opt | quant-run - | FileCheck %s

func.func @main() -> (tensor<1x3xf32>, tensor<1x3xf32>, tensor<2xf32>) {
  // The numbers are 1 and 2 in the first block, and 15 in the short second one.
  %steps = net.constant dense<[[[0x21], [0x0F]]]> : tensor<1x2x1xui8>
  %scales = net.constant dense<[[0.5, -2.0]]> : tensor<1x2xf32>
  // CHECK: output0: 1x3 float32 [-3.5, -3, -14]
  %0 = net.decode %steps, %scales <uint4 packed, axis 1 block 2, f32, none> : (tensor<1x2x1xui8>, tensor<1x2xf32>) -> tensor<1x3xf32>
  %zeros = net.constant dense<0xE1> : tensor<1x1xui8>
  // CHECK: output1: 1x3 float32 [0, 0.5, -2]
  %1 = net.decode %steps, %scales, %zeros <uint4 packed, axis 1 block 2, f32, zero_point> : (tensor<1x2x1xui8>, tensor<1x2xf32>, tensor<1x1xui8>) -> tensor<1x3xf32>
  %halves = net.constant dense<[0.5, -3.0]> : tensor<2xf16> as tensor<2xf32>
  // CHECK: output2: 2 float32 [1, -6]
  %2 = net.add %halves, %halves : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %0, %1, %2 : tensor<1x3xf32>, tensor<1x3xf32>, tensor<2xf32>
}
