// A scale that we choose to take at run time does not span an open batch.

// RUN: quant-opt %s --quantize-pipeline 2>&1 | FileCheck %s --check-prefix=WEIGHTS
// RUN: quant-opt %s --quantize-pipeline=input_shapes=1x16 2>&1 | FileCheck %s --check-prefix=DYNAMIC
// RUN: sed 's/"dense" %%x/"dense" %%n/' %s | quant-opt --quantize-pipeline 2>&1 | FileCheck %s --check-prefix=DYNAMIC

// The repair gives such a layer blocks.
// RUN: quant-opt %s --configure="activations.dynamic weights.level=block weights.block_size=16" --print-quantization-plan -o /dev/null | FileCheck %s --check-prefix=ROWS

// WEIGHTS: the model gets 'weight_only'
// DYNAMIC: the model gets 'activations.dynamic'
// ROWS: dense (matmul) runs on integers: it takes its scales at run time, for each row apart

!t = tensor<?x16xf32>
func.func @main(%x: !t) -> !t {
  %w = net.constant dense<0.5> : tensor<16x16xf32>
  %n = net.layer_norm "norm" %x : (!t) -> !t
  %y = net.matmul "dense" %x, %w : (!t, tensor<16x16xf32>) -> !t
  return %y : !t
}
