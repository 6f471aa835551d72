// RUN: quant-opt %s --legalize-for-target | FileCheck %s --check-prefixes=CHECK,KEPT
// RUN: quant-opt %s --legalize-for-target=target=openvino | FileCheck %s --check-prefixes=CHECK,OPENED

// An op that holds weights is opened for any target, and one without a body for none.

// CHECK-LABEL: @main
// CHECK-NOT:   FusedMatMul
// CHECK:       net.matmul
// KEPT-NEXT:   "QuickGelu"
// OPENED-NEXT: net.silu
// CHECK:       "acme" "Tail"
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %0 = net.composite "dense" (%x, %w) is "com.microsoft" "FusedMatMul" version 1 weighted : (!t, !w) -> !t {
  ^bb0(%a: !t, %b: !w):
    %c = net.matmul %a, %b : (!t, !w) -> !t
    net.yield %c : !t
  }
  %1 = net.composite "act" (%0) is "com.microsoft" "QuickGelu" version 1 : (!t) -> !t {
  ^bb0(%a: !t):
    %b = net.silu %a : !t
    net.yield %b : !t
  }
  %2 = net.composite "tail" (%1) is "acme" "Tail" version 1 : (!t) -> !t
  return %2 : !t
}
