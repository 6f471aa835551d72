// RUN: split-file %s %t
// RUN: quant-opt %t/net.mlir --configure="goal.speed target=%t/chip.yaml" --choose-regions 2>&1 | FileCheck %s
// RUN: quant-opt %t/net.mlir --configure="goal.speed target=%t/chip.yaml" --quantize | FileCheck %s --check-prefix=SMALL
// RUN: quant-opt %t/net.mlir --configure="goal.speed target=%t/chip.yaml" --quantize --spell-for-runtime | grep weights_dequantized

// Without real samples or the goal, where integers gain, and for a node that the user has set, it does nothing.
// RUN: quant-opt %t/net.mlir --configure="target=%t/chip.yaml" --choose-regions | FileCheck %s --check-prefix=SAME
// RUN: quant-opt %t/net.mlir --configure="goal.speed cpu=avx2 target=%t/chip.yaml" --choose-regions | FileCheck %s --check-prefix=SAME
// RUN: quant-opt %t/net.mlir --configure="goal.speed target=%t/chip.yaml config=%t/own.yaml" --choose-regions | FileCheck %s --check-prefix=OWN

// RUN: not quant-opt %t/net.mlir --configure="goal.speed target=openvino" 2>&1 | FileCheck %s --check-prefix=FREE
// RUN: not quant-opt %t/net.mlir --configure="cpu=z80" 2>&1 | FileCheck %s --check-prefix=CLASS

// CHECK: remark: 1 of 1 layers compute in float, with quantized weights
// CHECK: net.matmul "dense" {{.*}}#net.precision<weight_only>

// SMALL: %[[W:.*]] = net.decode {{.*}} <int8_narrow, axis 1, f32, none>
// SMALL: net.matmul "dense" %arg0, %[[W]] {{.*}} -> tensor<1x2xf32>

// SAME:     net.matmul "dense"
// SAME-NOT: weight_only

// OWN:     net.matmul "dense"
// OWN-NOT: weight_only

// FREE:  error: {{.*}}'goal.speed' {{.*}}costs
// CLASS: error: {{.*}}'cpu': must be one of 'vnni', 'avx2', 'host', 'arm'

//--- chip.yaml
base: onnxruntime
costs:
  vnni: {integer_matmul: 1000, float_matmul: 1}
  avx2: {integer_matmul: 1, float_matmul: 1000}

//--- own.yaml
layer_overrides: {dense: {mode: Max}}

//--- net.mlir
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %x_ = net.observe %x range [-1.0, 1.0] : tensor<1x2xf32>
  %w = net.constant dense<[[1.0, 0.5], [-0.5, 0.25]]> : tensor<2x2xf32>
  %y = net.matmul "dense" %x_, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %y_ = net.observe %y range [-2.0, 2.0] : tensor<1x2xf32>
  return %y_ : tensor<1x2xf32>
}
