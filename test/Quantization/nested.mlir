// RUN: split-file %s %t
// RUN: quant-opt %t/model.mlir --configure=config=%t/config.yaml --calibrate=data=random -o %t/calibrated.mlir
// RUN: quant-opt %t/calibrated.mlir --configure=explain_float --quantize -o %t/quantized.mlir 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: FileCheck %s < %t/quantized.mlir
// RUN: quant-opt %t/quantized.mlir --lower-to-integer | FileCheck %s --check-prefix=INTEGER
// RUN: quant-opt %t/quantized.mlir -o %t/quantized.onnx
// RUN: quant-opt %t/quantized.onnx | FileCheck %s --check-prefix=ONNX
// RUN: not quant-opt %t/recursive.mlir --configure 2>&1 | FileCheck %s --check-prefix=RECURSIVE
// RUN: not quant-run %t/foreign.mlir 2>&1 | FileCheck %s --check-prefix=FOREIGN

// REMARK-DAG: 'host' stays in float: back end 'cpu' runs it
// REMARK-DAG: 'MLA_1/inner/dense': SQNR

// Quantized values pass in and out, and each call has its own scales.
// CHECK:      net.subgraph "MLA_1"(%arg0) : (tensor<1x2xf32>) -> tensor<1x2x!quant.uniform<u8
// CHECK:        net.subgraph "inner"
// CHECK:          net.quantize
// CHECK:          net.matmul "dense"
// CHECK:      net.subgraph "layer"(%{{.*}}) : (tensor<1x2x!quant.uniform<u8
// CHECK-NOT:    quantize %
// CHECK:        net.constant {{.*}} tensor<2x2x!weights1>
// CHECK:        net.yield {{.*}} : tensor<1x2xf32>
// CHECK:      net.subgraph "host"{{.*}} (tensor<1x2xf32>) -> tensor<1x2xf32>
// CHECK-NOT:  func.func

// INTEGER: net.matmul "MLA_1/inner/dense" {{.*}} -> tensor<1x2xi32>
// INTEGER: net.matmul "layer/dense" {{.*}} -> tensor<1x2xi32>
// INTEGER: net.subgraph "host"

// ONNX: net.matmul "MLA_1/inner/dense"
// ONNX: net.exp "host/exp"

// RECURSIVE: function 'again' calls itself
// FOREIGN: cannot run 'math.sin'; {{.*}} register an evaluator

//--- config.yaml
measure_error: true
custom_quantization_configs:
  layer: {weight_bits: 4}
  MLA_1/inner/dense: {mode: MaxPercentile}

//--- model.mlir
!t = tensor<1x2xf32>
func.func @network(%x: !t) -> !t {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, -4.0]]> : tensor<2x2xf32>
  %a = net.subgraph "MLA_1"(%x, %w) : (!t, tensor<2x2xf32>) -> !t {
  ^bb0(%in: !t, %weights: tensor<2x2xf32>):
    %out = func.call @layer(%in, %weights) {net.name = "inner"} : (!t, tensor<2x2xf32>) -> !t
    net.yield %out : !t
  }
  %b = call @layer(%a, %w) : (!t, tensor<2x2xf32>) -> !t
  %c = call @host(%b) : (!t) -> !t
  %d = call @layer(%c, %w) : (!t, tensor<2x2xf32>) -> !t
  return %d : !t
}
func.func private @layer(%x: !t, %w: tensor<2x2xf32>) -> !t {
  %0 = net.matmul "dense" %x, %w : (!t, tensor<2x2xf32>) -> !t
  %1 = net.clamp %0 to [0.0, 6.0] : !t
  return %1 : !t
}
func.func private @host(%x: !t) -> !t attributes {net.backend = "cpu"} {
  %0 = net.exp %x : !t
  return %0 : !t
}

//--- recursive.mlir
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = call @again(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
func.func @again(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = call @again(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

//--- foreign.mlir
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = math.sin %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}
