// RUN: split-file %s %t
// DEFINE: %{plain} = mode=Max refine.bias=false refine.weight_scales=false saturation_guard=false
// RUN: quant-opt %t/dense.mlir --configure="%{plain}" --rewrite-quantized -o %t/quantized.mlir
// RUN: FileCheck %s --implicit-check-not='{{net.(observe|placement|scale_groups|last_step)}}' < %t/quantized.mlir
// RUN: quant-opt %t/quantized.mlir --rewrite-quantized --choose-scales --quantize | diff - %t/quantized.mlir

// CHECK:      !weights = !quant.uniform<i8<-127:127>:f32:1, {1.000000e+00,5.000000e-01}>
// CHECK:      net.stage = "quantized"
// CHECK:      %[[X:.*]] = net.quantize %arg0 : {{.*}} -> tensor<1x2x!quant.uniform<u8:f32, 1.000000e+00>>
// CHECK-NEXT: %[[W:.*]] = net.constant dense<{{\[\[}}127, 0], [-64, 127]]> : tensor<2x2xi8> as tensor<2x2x!weights>
// CHECK-NEXT: %[[B:.*]] = net.constant dense<[3, -4]> : tensor<2xi32>
// CHECK-NEXT: net.matmul "dense" %[[X]], %[[W]], %[[B]] {{.*}} -> tensor<1x2xf32>

// RUN: quant-opt %t/dense.mlir --configure=weight_only --rewrite-quantized | FileCheck %s --check-prefix=WEIGHTS
// WEIGHTS: %[[W:.*]] = net.decode {{.*}} <int8_narrow, axis 1, f32, none>
// WEIGHTS: net.matmul "dense" %arg0, %[[W]], {{.*}} : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>

// RUN: quant-opt %t/dense.mlir --configure="weight_only acc_precision=half" --rewrite-quantized | FileCheck %s --check-prefix=HALF
// HALF:      net.matmul "dense" {{.*}} -> tensor<1x2xf16>
// HALF-NEXT: net.cast "dense.to_f32"

// RUN: quant-opt %t/dense.mlir --configure=float_node_list=dense --rewrite-quantized | FileCheck %s --check-prefix=FLOAT
// FLOAT-NOT: quant.uniform
// FLOAT:     return

// Neighbours that disagree get one cast for each value, however many read it.
// RUN: quant-opt %t/fork.mlir --configure=config=%t/wide.yaml --rewrite-quantized \
// RUN:   | FileCheck %s --check-prefix=FORK --implicit-check-not='{{net.(de|re)?quantize }}'
// FORK: net.quantize %arg0 {{.*}}u16
// FORK: %[[STEM:.*]] = net.matmul "stem" {{.*}} -> tensor<1x2x!quant.uniform<u16
// FORK: %[[NARROW:.*]] = net.requantize %[[STEM]]
// FORK: net.matmul "left" %[[NARROW]]
// FORK: net.matmul "right" %[[NARROW]]

// RUN: quant-opt %t/fork.mlir --configure=config=%t/inhibit.yaml --rewrite-quantized | FileCheck %s --check-prefix=INHIBIT
// INHIBIT:      %[[STEM:.*]] = net.matmul "stem" {{.*}} -> tensor<1x2xf32>
// INHIBIT-NEXT: net.quantize %[[STEM]]

// An embedding gathers from a decoded table, whatever the target.
// RUN: quant-opt %t/embedding.mlir --configure=weight_only --rewrite-quantized | FileCheck %s --check-prefix=EMBEDDING
// RUN: quant-opt %t/embedding.mlir --configure="weight_only target=tensorrt" --rewrite-quantized | FileCheck %s --check-prefix=EMBEDDING
// EMBEDDING:      %[[TABLE:.*]] = net.decode {{.*}}<int8_narrow, axis 0, f32, none>
// EMBEDDING-NEXT: %[[ROWS:.*]] = net.gather "words" %[[TABLE]], %arg0
// EMBEDDING-NEXT: return %[[ROWS]]

// RUN: not quant-opt %t/dense.mlir --configure="acc_precision=half activation_bits=16" --rewrite-quantized 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SUMS
// SUMS: error: node 'dense' (net.matmul): sums that fit 16 bits would leave the weights
// RUN: quant-opt %t/uncalibrated.mlir --rewrite-quantized --verify-diagnostics

//--- dense.mlir
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %0 = net.observe %x range [0.0, 255.0] : !t
  %w = net.constant dense<[[127.0, 0.0], [-64.0, 63.5]]> : !w
  %b = net.constant dense<[3.0, -2.0]> : tensor<2xf32>
  %1 = net.matmul "dense" %0, %w, %b : (!t, !w, tensor<2xf32>) -> !t
  return %1 : !t
}

//--- wide.yaml
layer_overrides: {stem: {activation_bits: 16}}

//--- inhibit.yaml
layer_overrides: {stem: {propagation: inhibit}}

//--- fork.mlir
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> (!t, !t) {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %0 = net.observe %x range [-1.0, 1.0] : !t
  %1 = net.matmul "stem" %0, %w : (!t, !w) -> !t
  %2 = net.observe %1 range [-2.5, 2.5] : !t
  %3 = net.matmul "left" %2, %w : (!t, !w) -> !t
  %4 = net.matmul "right" %2, %w : (!t, !w) -> !t
  return %3, %4 : !t, !t
}

//--- embedding.mlir
func.func @main(%ids: tensor<3xi64>) -> tensor<3x8xf32> {
  %table = net.constant dense<0.5> : tensor<4x8xf32>
  %0 = net.gather "words" %table, %ids axis 0 : (tensor<4x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return %0 : tensor<3x8xf32>
}

//--- uncalibrated.mlir
// expected-error @+1 {{the network has no statistics; run --calibrate first}}
module {
  func.func @main() { return }
}
