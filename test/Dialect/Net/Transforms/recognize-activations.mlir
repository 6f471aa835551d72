// RUN: quant-opt %s --net-recognize-activations | FileCheck %s

!t = tensor<4xf32>
!s = tensor<f32>
func.func @main(%x: !t, %y: !t) -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %zero = net.constant dense<0.0> : !s
  %tenth = net.constant dense<0.1> : !s
  %sixth = net.constant dense<0.166667> : !s
  %half = net.constant dense<0.5> : !s
  %one = net.constant dense<1.0> : !s
  %root = net.constant dense<1.4142135> : !s
  %three = net.constant dense<3.0> : !s
  %six = net.constant dense<6.0> : !s

  // CHECK: net.silu "product" %arg0 fused ["gate"]
  %a0 = net.sigmoid "gate" %x : !t
  %a = net.mul "product" %a0, %x : !t

  // CHECK-NEXT: net.hard_swish %arg0
  %b0 = net.add %x, %three : (!t, !s) -> !t
  %b1 = net.clamp %b0 to [0.0, 6.0] : !t
  %b2 = net.mul %x, %b1 : !t
  %b = net.div %b2, %six : (!t, !s) -> !t

  // CHECK-NEXT: net.hard_swish %arg1
  %c0 = net.add %three, %y : (!s, !t) -> !t
  %c1 = net.max %c0, %zero : (!t, !s) -> !t
  %c2 = net.min %c1, %six : (!t, !s) -> !t
  %c3 = net.mul %c2, %sixth : (!t, !s) -> !t
  %c = net.mul %y, %c3 : !t

  // CHECK-NEXT: net.hard_sigmoid %arg0 {alpha = 1.000000e-01 : f32}
  %d0 = net.mul %x, %tenth : (!t, !s) -> !t
  %d1 = net.add %d0, %half : (!t, !s) -> !t
  %d = net.clamp %d1 to [0.0, 1.0] : !t

  // CHECK-NEXT: net.gelu %arg0
  %e0 = net.div %x, %root : (!t, !s) -> !t
  %e1 = net.erf %e0 : !t
  %e2 = net.add %e1, %one : (!t, !s) -> !t
  %e3 = net.mul %x, %half : (!t, !s) -> !t
  %e = net.mul %e3, %e2 : !t

  // CHECK-NEXT: net.mish %arg0
  %f0 = net.softplus %x : !t
  %f1 = net.tanh %f0 : !t
  %f = net.mul %x, %f1 : !t

  // CHECK-NEXT: net.leaky_relu %arg0 {alpha = 1.000000e-01 : f32}
  %g0 = net.mul %x, %tenth : (!t, !s) -> !t
  %g = net.max %g0, %x : !t

  // The gate is of another tensor.
  // CHECK-NEXT: net.sigmoid %arg1
  // CHECK-NEXT: net.mul
  %h0 = net.sigmoid %y : !t
  %h = net.mul %x, %h0 : !t

  // The gate has another reader.
  // CHECK-NEXT: net.sigmoid %arg0
  // CHECK-NEXT: net.mul
  %i0 = net.sigmoid %x : !t
  %i = net.mul %x, %i0 : !t
  return %a, %b, %c, %d, %e, %f, %g, %h, %i, %i0 : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t
}
