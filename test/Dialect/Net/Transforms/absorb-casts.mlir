// RUN: quant-opt %s --net-absorb-casts | FileCheck %s

!a = !quant.uniform<u8:f32, 0.5>
!b = !quant.uniform<u8:f32, 0.25:7>
!t = tensor<2x2xf32>
func.func @main(%qx: tensor<2x2x!a>) -> (tensor<2x2x!b>, tensor<2x2x!b>, tensor<2x2x!b>) {
  %x = net.dequantize %qx : tensor<2x2x!a> -> !t

  // CHECK: net.matmul %arg0, %arg0 clamp [0.0, inf] : {{.*}} -> tensor<2x2x!quant.uniform<u8:f32, 2.500000e-01:7>>
  %0 = net.matmul %x, %x : (!t, !t) -> !t
  %1 = net.clamp %0 to [0.0, inf] : !t
  %2 = net.quantize %1 : !t -> tensor<2x2x!b>

  // A transpose cannot change the scale.
  // CHECK-NEXT: net.transpose {{.*}} : tensor<2x2xf32>
  // CHECK-NEXT: net.quantize
  %3 = net.transpose %x [1, 0] : !t
  %4 = net.quantize %3 : !t -> tensor<2x2x!b>

  // CHECK-NEXT: net.requantize %arg0
  %5 = net.quantize %x : !t -> tensor<2x2x!b>
  return %2, %4, %5 : tensor<2x2x!b>, tensor<2x2x!b>, tensor<2x2x!b>
}
