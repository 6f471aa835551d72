// RUN: quant-opt %s | quant-run - | FileCheck %s

!t = tensor<4x2xf32>
!n = tensor<3xf32>
func.func @main() -> (!t, !t, !n, !n) {
  %x = net.constant dense<[[1.0, 0.0], [0.0, 0.0], [2.0, 1.0], [0.0, 0.0]]> : !t
  // CHECK: output0: 4x2 float32 [3, 1, -1, -1, 3, 1, -1, -1]
  %0 = net.fourier %x : !t
  // CHECK: output1: 4x2 float32 [0.75, 0.25, -0.25, -0.25, 0.75, 0.25, -0.25, -0.25]
  %1 = net.fourier %x inverse : !t

  // One seed gives the same numbers twice.
  %shape = net.constant dense<3> : tensor<1xi64>
  // CHECK: output2: 3 float32 [[NOISE:\[0\.[0-9]+, 0\.[0-9]+, 0\.[0-9]+\]]]
  %2 = net.noise %shape seed 7 : (tensor<1xi64>) -> !n
  // CHECK: output3: 3 float32 [[NOISE]]
  %3 = net.noise %shape seed 7 : (tensor<1xi64>) -> !n
  return %0, %1, %2, %3 : !t, !t, !n, !n
}
