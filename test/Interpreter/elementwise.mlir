// RUN: quant-opt %s | quant-run - | FileCheck %s

// Each op is printed, parsed again and run.

!t = tensor<3xf32>
func.func @main() -> (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) {
  %x = net.constant dense<[-2.0, 0.5, 4.0]> : !t
  %y = net.constant dense<[3.0, 2.0, 0.5]> : !t

  // CHECK: output0: 3 float32 [2, 0.5, 4]
  %0 = net.abs %x : !t
  // CHECK: output1: 3 float32 [-2, 1, 4]
  %1 = net.ceil %x : !t
  // CHECK: output2: 3 float32 [-1, 0.5, 4]
  %2 = net.clamp %x to [-1.0, inf] : !t
  // CHECK: output3: 3 float32 [-1.72933, 0.5, 4]
  %3 = net.elu %x {alpha = 2.0 : f32} : !t
  // CHECK: output4: 3 float32 [-0.995322, 0.5205, 1]
  %4 = net.erf %x : !t
  // CHECK: output5: 3 float32 [0.135335, 1.64872, 54.5982]
  %5 = net.exp %x : !t
  // CHECK: output6: 3 float32 [-2, 0, 4]
  %6 = net.floor %x : !t
  // CHECK: output7: 3 float32 [-0.04550{{[0-9]*}}, 0.345731, 3.99987]
  %7 = net.gelu %x : !t
  // CHECK: output8: 3 float32 [-0.0454023, 0.345714, 3.99993]
  %8 = net.gelu %x approximate : !t
  // CHECK: output9: 3 float32 [0.1, 0.6, 1]
  %9 = net.hard_sigmoid %x : !t
  // CHECK: output10: 3 float32 [-0.333333, 0.291667, 4]
  %10 = net.hard_swish %x : !t
  // CHECK: output11: 3 float32 [-0.5, 0.5, 4]
  %11 = net.leaky_relu %x {alpha = 0.25 : f32} : !t
  // CHECK: output12: 3 float32 [1.09861, 0.693147, -0.693147]
  %12 = net.log %y : !t
  // CHECK: output13: 3 float32 [-0.252501, 0.375245, 3.99741]
  %13 = net.mish %x : !t
  // CHECK: output14: 3 float32 [2, -0.5, -4]
  %14 = net.neg %x : !t
  // CHECK: output15: 3 float32 [-0.5, 2, 0.25]
  %15 = net.reciprocal %x : !t
  // CHECK: output16: 3 float32 [0.119203, 0.622459, 0.982014]
  %16 = net.sigmoid %x : !t
  // CHECK: output17: 3 float32 [-0.238406, 0.31123, 3.92806]
  %17 = net.silu %x : !t
  // CHECK: output18: 3 float32 [0.126928, 0.974077, 4.01815]
  %18 = net.softplus %x : !t
  // CHECK: output19: 3 float32 [1.73205, 1.41421, 0.707107]
  %19 = net.sqrt %y : !t
  // CHECK: output20: 3 float32 [-0.964028, 0.462117, 0.999329]
  %20 = net.tanh %x : !t

  // CHECK: output21: 3 float32 [2, 2.5, 4]
  %21 = net.add %x, %y clamp [2.0, 4.0] : !t
  // CHECK: output22: 3 float32 [-0.666667, 0.25, 8]
  %22 = net.div %x, %y : !t
  // CHECK: output23: 3 float32 [3, 2, 4]
  %23 = net.max %x, %y : !t
  // CHECK: output24: 3 float32 [-2, 0.5, 0.5]
  %24 = net.min %x, %y : !t
  // CHECK: output25: 3 float32 [-6, 1, 2]
  %25 = net.mul %x, %y : !t
  // CHECK: output26: 3 float32 [-8, 0.25, 2]
  %26 = net.pow %x, %y : !t
  // CHECK: output27: 3 float32 [-6, 0.5, 4]
  %27 = net.prelu %x, %y : !t
  // CHECK: output28: 3 float32 [-5, -1.5, 3.5]
  %28 = net.sub %x, %y : !t
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28
      : !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t
}
