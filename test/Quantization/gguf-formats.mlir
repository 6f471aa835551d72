// RUN: quant-opt %s --configure="target=gguf weights.format=Q3_K" --quantize | quant-opt | FileCheck %s
// RUN: quant-opt %s --configure="target=gguf weights.format=Q3_K" --quantize | sed 's/<Q3_K>/<Q4_K>/' | not quant-opt 2>&1 | FileCheck %s --check-prefix=EDITED
// RUN: quant-opt %s --configure="target=gguf weights.mode=affine" --quantize 2>&1 | FileCheck %s --check-prefix=UNUSED
// RUN: quant-opt %s --quantize-pipeline="target=gguf own_text=256" 2>&1 | FileCheck %s --check-prefix=NO-TEXT

// The input is rounded in the blocks of the format.
// CHECK: net.decode %{{[0-9]+}} <Q3_K> : (tensor<96x1x110xui8>) -> tensor<96x256xf32>
// CHECK: net.round_dynamic %arg0 block 256
// A row of 96 gets the next larger format that fits it.
// CHECK: net.decode %{{[0-9]+}} <IQ4_NL> : (tensor<8x3x18xui8>) -> tensor<8x96xf32>
// CHECK: net.round_dynamic %{{[0-9]+}} block 32
// CHECK: net.matmul "short" {{.*}}no format of target 'gguf' has blocks that divide its rows

// EDITED: the data must have type tensor<96x1x144xui8>
// UNUSED: 'weights.mode' has no effect, as 'weights.format' decides that on this target
// NO-TEXT: 'own_text' has no effect, as the model is no decoder

func.func @main(%x: tensor<2x256xf32>) -> tensor<2x4xf32> {
  %a = net.constant dense<0.5> : tensor<96x256xf32>
  %b = net.constant dense<0.25> : tensor<96x8xf32>
  %c = net.constant dense<2.0> : tensor<8x4xf32>
  %0 = net.matmul "long" %x, %a transposed : (tensor<2x256xf32>, tensor<96x256xf32>) -> tensor<2x96xf32>
  %1 = net.matmul "odd" %0, %b : (tensor<2x96xf32>, tensor<96x8xf32>) -> tensor<2x8xf32>
  %2 = net.matmul "short" %1, %c : (tensor<2x8xf32>, tensor<8x4xf32>) -> tensor<2x4xf32>
  return %2 : tensor<2x4xf32>
}
