// RUN: quant-opt %s --split-input-file --verify-diagnostics | quant-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @with_body
// CHECK-NEXT: net.composite "act"(%arg0) is "com.microsoft" "QuickGelu" version 1 with {alpha = 1.000000e+00 : f32}
// CHECK: net.silu
func.func @with_body(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = net.composite "act" (%x) is "com.microsoft" "QuickGelu" version 1
      with {alpha = 1.0 : f32} : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<4xf32>):
    %b = net.silu %a : tensor<4xf32>
    net.yield %b : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

// CHECK-LABEL: @opaque
// CHECK-NEXT: is "acme" "Split" version 2 absent_inputs [0] : (tensor<4xf32>) -> none
// CHECK-NEXT: is "acme" "Join" version 2 : (none) -> tensor<4xf32>
func.func @opaque(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = net.composite (%x) is "acme" "Split" version 2 absent_inputs [0] : (tensor<4xf32>) -> none
  %1 = net.composite (%0) is "acme" "Join" version 2 : (none) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

func.func @absent(%x: tensor<4xf32>) {
  // expected-error @+1 {{the absent positions must be in order, and within range}}
  %0 = net.composite (%x) is "acme" "Op" version 1 absent_inputs [2] : (tensor<4xf32>) -> none
  return
}

// -----

func.func @attribute(%x: tensor<4xf32>) {
  // expected-error @+1 {{an attribute must be an i64, a float or a string}}
  %0 = net.composite (%x) is "acme" "Op" version 1 with {flag} : (tensor<4xf32>) -> none
  return
}

// -----

func.func @captures(%x: tensor<4xf32>) {
  // expected-error @+1 {{an operand for each capture}}
  %0 = net.composite (%x) is "acme" "Op" version 1 captures ["a", "b"] : (tensor<4xf32>) -> none
  return
}
