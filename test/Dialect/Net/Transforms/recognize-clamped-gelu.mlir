// RUN: quant-opt %s --net-recognize-activations | FileCheck %s

// But for the clamp, this would be a GELU.
// CHECK:     net.add {{.*}} clamp [0.0, inf]
// CHECK-NOT: net.gelu
!t = tensor<4xf32>
!s = tensor<f32>
func.func @main(%x: !t) -> !t {
  %half = net.constant dense<0.5> : !s
  %one = net.constant dense<1.0> : !s
  %three = net.constant dense<3.0> : !s
  %small = net.constant dense<0.044715> : !s
  %root = net.constant dense<0.7978846> : !s
  %0 = net.pow %x, %three : (!t, !s) -> !t
  %1 = net.mul %0, %small : (!t, !s) -> !t
  %2 = net.add %x, %1 clamp [0.0, inf] : !t
  %3 = net.mul %2, %root : (!t, !s) -> !t
  %4 = net.tanh %3 : !t
  %5 = net.add %4, %one : (!t, !s) -> !t
  %6 = net.mul %x, %half : (!t, !s) -> !t
  %7 = net.mul %6, %5 : !t
  return %7 : !t
}
