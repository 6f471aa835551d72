// RUN: quant-opt %s --configure=preset=llm_int4 --quantize | FileCheck %s -DBITS=4
// RUN: quant-opt %s --configure=preset=llm_int8 --quantize | FileCheck %s -DBITS=8

// A decoder gets 8 bits unasked, unless a key chooses a scheme, or it returns no cache.
// RUN: quant-opt %s --configure --quantize | FileCheck %s -DBITS=8
// RUN: quant-opt %s --configure --configure=weight_only --quantize | FileCheck %s --check-prefix=OTHER
// RUN: sed 's/"present"/"hidden"/' %s | quant-opt --configure | FileCheck %s --check-prefix=OTHER
// RUN: quant-opt %s --configure=target=openvino | FileCheck %s --check-prefix=OTHER

// The key of a preset, and not its name, makes calibration observe fewer tensors.
// RUN: sed 's/return %%y,/%%z = net.tanh %%y : !scores return %%z,/' %s > %t.mlir
// RUN: quant-opt %t.mlir --calibrate="data=random preset=llm_int8" | grep -c net.observe > %t.preset
// RUN: quant-opt %t.mlir --calibrate="data=random statistics.layers_only" | grep -c net.observe | diff - %t.preset
// RUN: quant-opt %t.mlir --calibrate="data=random preset=llm_int8 statistics.layers_only=false" | grep -c net.observe | not diff - %t.preset

// RUN: not quant-opt %s --configure="preset=llm_int4 weights.block_size=24" 2>&1 | FileCheck %s --check-prefix=SIZE
// RUN: not quant-opt %s --configure="preset=llm_int4 target=tosa" 2>&1 | FileCheck %s --check-prefix=LACK

// The table has 8 bits under either preset, and the last layer reads the same constants.
// CHECK:      %[[TABLE:.*]] = net.decode {{.*}} <uint8 packed, axis 1 block 32, f16, none> : (tensor<40x1x32xui8>, tensor<40x1xf16>) -> tensor<40x32xf32>
// CHECK-NEXT: net.gather "embed" %[[TABLE]],
// CHECK:      %[[DENSE:.*]] = net.decode {{.*}} <uint[[BITS]] packed,
// CHECK-NEXT: %[[X:.*]] = net.round_dynamic %{{.*}} block 32
// CHECK-NEXT: net.matmul "dense" %[[X]], %[[DENSE]] transposed
// CHECK:      %[[Y:.*]] = net.round_dynamic
// CHECK-NEXT: net.matmul "head" %[[Y]],

// OTHER-NOT: {{packed,|"block"}}
// OTHER:     return
// SIZE: error: {{.*}}'weights.block_size' must be 16, 32, 64, 128 or 256
// LACK: error: {{.*}}target 'tosa' has no dynamic activations

!hidden = tensor<1x?x32xf32>
!scores = tensor<1x?x40xf32>
func.func @main(%ids: tensor<1x?xi64> {net.name = "input_ids"}) -> (!scores {net.name = "logits"}, !hidden {net.name = "present"}) {
  %table = net.constant dense<0.5> : tensor<40x32xf32>
  %x = net.gather "embed" %table, %ids axis 0 : (tensor<40x32xf32>, tensor<1x?xi64>) -> !hidden
  %w = net.constant dense<0.25> : tensor<32x32xf32>
  %h = net.matmul "dense" %x, %w : (!hidden, tensor<32x32xf32>) -> !hidden
  %y = net.matmul "head" %h, %table transposed : (!hidden, tensor<40x32xf32>) -> !scores
  return %y, %h : !scores, !hidden
}
