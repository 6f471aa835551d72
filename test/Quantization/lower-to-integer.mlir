// RUN: quant-opt %s --lower-to-integer --lower-to-integer --split-input-file --verify-diagnostics | FileCheck %s

!a = !quant.uniform<i8:f32, 0.5:3>
!b = !quant.uniform<i8:f32, 0.25:-1>
!c = !quant.uniform<i8:f32, 0.75>

// The requantization moves up through the transpose, into the matmul's rescale.
// CHECK-LABEL: @fused
// CHECK:       net.matmul "dense" {{.*}} -> tensor<1x2xi32>
// CHECK-NEXT:  net.rescale {{.*}} multipliers [1431655765] shifts [32] bounds [0, 43]
// CHECK-NEXT:  net.transpose
// CHECK-NEXT:  return
func.func @fused(%x: tensor<1x2x!a>) -> tensor<2x1x!c> {
  %w = net.constant dense<1> : tensor<2x2xi8> as tensor<2x2x!a>
  %0 = net.matmul "dense" %x, %w clamp [0.0, inf] : (tensor<1x2x!a>, tensor<2x2x!a>) -> tensor<1x2x!b>
  %1 = net.transpose %0 [1, 0] : tensor<1x2x!b> -> tensor<2x1x!b>
  %2 = net.requantize %1 : tensor<2x1x!b> -> tensor<2x1x!c>
  return %2 : tensor<2x1x!c>
}

// -----
!a = !quant.uniform<i8:f32, 0.5:3>
!b = !quant.uniform<i8:f32, 0.25:-1>

// CHECK-LABEL: @chain
// CHECK-NEXT:  net.constant {{.*}} : tensor<256xi8>
// CHECK-NEXT:  net.table "gated" %arg0, {{.*}} fused ["gate"]
// CHECK-NEXT:  return
func.func @chain(%x: tensor<4x!a>) -> tensor<4x!b> {
  %0 = net.dequantize %x : tensor<4x!a> -> tensor<4xf32>
  %1 = net.tanh "gate" %0 : tensor<4xf32>
  %2 = net.mul "gated" %0, %1 : tensor<4xf32>
  %3 = net.quantize %2 : tensor<4xf32> -> tensor<4x!b>
  return %3 : tensor<4x!b>
}

// -----
!a = !quant.uniform<u8:f32, 0.5:3>
!b = !quant.uniform<i16:f32, 0.001>

// CHECK-LABEL: @widths
// CHECK:       net.rescale {{.*}} shifts [-7]
// CHECK:       net.constant {{.*}} : tensor<513xi16>
func.func @widths(%x: tensor<4x!a>) -> tensor<4x!b> {
  %0 = net.sigmoid %x : tensor<4x!a> -> tensor<4x!b>
  return %0 : tensor<4x!b>
}

// -----
!a = !quant.uniform<i8:f32, 0.5>

func.func @dynamic(%x: tensor<1x2x?x!a>) -> tensor<1x2x1x!a> {
  // expected-error @+1 {{node 'pool' (net.global_avg_pool): its integer form depends on a dynamic extent}}
  %0 = net.global_avg_pool "pool" %x : tensor<1x2x?x!a> -> tensor<1x2x1x!a>
  return %0 : tensor<1x2x1x!a>
}

// -----
// expected-error @+1 {{the network is not quantized; run --calibrate and --quantize first}}
module {
  func.func @float(%x: tensor<2xf32>) -> tensor<2xf32> {
    return %x : tensor<2xf32>
  }
}

// -----

!a = !quant.uniform<i8:f32, 1.0:3>

// CHECK-LABEL: @sums_already
// CHECK-NEXT:  %[[SUMS:.*]] = net.matmul {{.*}} -> tensor<2x2xi32>
// CHECK-NEXT:  return %[[SUMS]]
func.func @sums_already(%x: tensor<2x2x!a>) -> tensor<2x2xi32> {
  %0 = net.matmul "square" %x, %x : (tensor<2x2x!a>, tensor<2x2x!a>) -> tensor<2x2xi32>
  return %0 : tensor<2x2xi32>
}
