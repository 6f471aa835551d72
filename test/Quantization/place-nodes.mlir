// RUN: split-file %s %t
// RUN: quant-opt %t/chain.mlir --place-nodes | FileCheck %s
// RUN: quant-opt %t/chain.mlir --configure=target=tosa --place-nodes | FileCheck %s --check-prefix=TOSA
// RUN: quant-opt %t/chain.mlir --configure=target=tensorrt --place-nodes | FileCheck %s --check-prefix=TENSORRT
// RUN: quant-opt %t/chain.mlir --configure=weight_only --place-nodes | FileCheck %s --check-prefix=WEIGHTS
// RUN: quant-opt %t/chain.mlir --configure=config=%t/inhibit.yaml --place-nodes | FileCheck %s --check-prefix=INHIBIT
// RUN: quant-opt %t/chain.mlir --configure=config=%t/dsp.yaml --place-nodes | FileCheck %s --check-prefix=DSP
// RUN: quant-opt %t/chain.mlir --configure='float_node_list=*' --place-nodes | FileCheck %s --check-prefix=NONE
// RUN: quant-opt %t/strict.mlir --place-nodes --verify-diagnostics
// RUN: quant-opt %t/uncalibrated.mlir --place-nodes --verify-diagnostics

// Only what lies between weighted ops is quantized, so the tail stays exact.
// CHECK: "first" {{.*}}{net.placement = #net.placement<quantized, quantized_result = true>}
// CHECK: "sum" {{.*}}{net.placement = #net.placement<quantized, quantized_result = true>}
// CHECK: "second" {{.*}}{net.placement = #net.placement<quantized>}
// CHECK: "tanh" {{.*}}{net.float_reason = "target 'onnxruntime' has no integer kernel for Tanh"}
// CHECK: "tail" {{.*}}{net.float_reason = "no quantized node reads the result"}

// Without floats all is quantized, and two functions in a row make one table.
// TOSA: "second" {{.*}}{net.placement = #net.placement<quantized, quantized_result = true>}
// TOSA: "tanh" {{.*}}{net.placement = #net.placement<table>}
// TOSA: "tail" {{.*}}{net.placement = #net.placement<table, quantized_result = true>}

// TENSORRT: "first" {{.*}}{net.placement = #net.placement<quantized>}
// TENSORRT: "sum" {{.*}}{net.placement = #net.placement<residual_add, index = 1>}

// WEIGHTS: "first" {{.*}}{net.placement = #net.placement<weight_only>}
// WEIGHTS: "sum" {{.*}}{net.float_reason = "'weight_only' is set, and there are no weights"}

// INHIBIT: "first" {{.*}}net.placement = #net.placement<quantized>}
// INHIBIT: "sum" {{.*}}{net.float_reason = "no input is quantized"}

// DSP: "first" {{.*}}net.float_reason = "back end 'dsp' runs it"}
// DSP: "second" {{.*}}{net.placement = #net.placement<quantized>}

// NONE:     func.func
// NONE-NOT: net.placement

//--- inhibit.yaml
layer_overrides: {first: {propagation: inhibit}}

//--- dsp.yaml
layer_overrides: {first: {backend: dsp}, tanh: {backend: dsp}}
strict: true

//--- chain.mlir
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %0 = net.observe %x range [-1.0, 1.0] : !t
  %1 = net.matmul "first" %0, %w : (!t, !w) -> !t
  %2 = net.add "sum" %1, %0 : !t
  %3 = net.matmul "second" %2, %w : (!t, !w) -> !t
  %4 = net.tanh "tanh" %3 : !t
  %5 = net.sigmoid "tail" %4 : !t
  return %5 : !t
}

//--- strict.mlir
// expected-error @+1 {{node 'tanh' (net.tanh): target 'onnxruntime' has no integer kernel}}
module attributes {net.config = {strict = true}} {
  func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
    %0 = net.observe %x range [-1.0, 1.0] : tensor<2xf32>
    %1 = net.tanh "tanh" %0 : tensor<2xf32>
    return %1 : tensor<2xf32>
  }
}

//--- uncalibrated.mlir
// expected-error @+1 {{the network has no statistics; run --calibrate first}}
module {
  func.func @main() { return }
}
