// RUN: quant-opt %s | quant-run - | FileCheck %s

!t = tensor<1xf32>
func.func @main() -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %x = net.constant dense<0.5> : !t
  %y = net.constant dense<2.0> : !t
  // CHECK: output0: 1 float32 [1.0472]
  %0 = net.acos %x : !t
  // CHECK: output1: 1 float32 [1.31696]
  %1 = net.acosh %y : !t
  // CHECK: output2: 1 float32 [0.523599]
  %2 = net.asin %x : !t
  // CHECK: output3: 1 float32 [0.481212]
  %3 = net.asinh %x : !t
  // CHECK: output4: 1 float32 [0.463648]
  %4 = net.atan %x : !t
  // CHECK: output5: 1 float32 [0.549306]
  %5 = net.atanh %x : !t
  // CHECK: output6: 1 float32 [1.12763]
  %6 = net.cosh %x : !t
  // CHECK: output7: 1 float32 [0.648721]
  %7 = net.expm1 %x : !t
  // CHECK: output8: 1 float32 [0.405465]
  %8 = net.log1p %x : !t
  // CHECK: output9: 1 float32 [0.521095]
  %9 = net.sinh %x : !t
  // CHECK: output10: 1 float32 [0.546302]
  %10 = net.tan %x : !t
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10 : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t
}
