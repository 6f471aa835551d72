// RUN: quant-opt %s --convert-tosa-to-net | FileCheck %s
// RUN: quant-run %s | FileCheck %s --check-prefix=RESULT

// It doubles 3 until that reaches 20, and then takes the branch that adds 3.
// CHECK:     net.loop
// CHECK:     net.if
// CHECK-NOT: tosa.
// RESULT:    27
!t = tensor<1xf32>
func.func @main() -> !t {
  %start = "tosa.const"() {values = dense<3.0> : !t} : () -> !t
  %limit = "tosa.const"() {values = dense<20.0> : !t} : () -> !t
  %0 = "tosa.while_loop"(%start) ({
  ^bb0(%x: !t):
    %goes_on = tosa.greater %limit, %x : (!t, !t) -> tensor<1xi1>
    tosa.yield %goes_on : tensor<1xi1>
  }, {
  ^bb0(%x: !t):
    %twice = tosa.add %x, %x : (!t, !t) -> !t
    tosa.yield %twice : !t
  }) : (!t) -> !t
  %is_over = tosa.greater %0, %limit : (!t, !t) -> tensor<1xi1>
  %1 = "tosa.cond_if"(%is_over, %0) ({
  ^bb0(%x: !t):
    %sum = tosa.add %x, %start : (!t, !t) -> !t
    tosa.yield %sum : !t
  }, {
  ^bb0(%x: !t):
    tosa.yield %x : !t
  }) : (tensor<1xi1>, !t) -> !t
  return %1 : !t
}
