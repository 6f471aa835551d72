// RUN: quant-opt %s --emit-bytecode | quant-opt | quant-opt | FileCheck %s

!a = !quant.uniform<u8:f32, 0.5:3>
!b = !quant.uniform<i16:f32, 0.25>
!w = !quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>

// CHECK: !weights = !quant.uniform<i8<-127:127>:f32:0, {5.000000e-01,2.500000e-01}>
// CHECK: func.func @main(%{{.*}} {net.dims = ["n"], net.name = "x"})
func.func @main(%x: tensor<?xf32> {net.name = "x", net.dims = ["n"]}) {
  // CHECK: net.constant dense_resource<blob> : tensor<2xf32>
  %0 = net.constant dense_resource<blob> : tensor<2xf32>
  // CHECK: net.constant dense<[1, -2]> : tensor<2xi8> as tensor<2x!weights>
  %1 = net.constant dense<[1, -2]> : tensor<2xi8> as tensor<2x!w>
  // CHECK: net.quantize %arg0 : tensor<?xf32> -> tensor<?x!quant.uniform<u8:f32, 5.000000e-01:3>>
  %2 = net.quantize %x : tensor<?xf32> -> tensor<?x!a>
  // CHECK: net.requantize
  %3 = net.requantize %2 : tensor<?x!a> -> tensor<?x!b>
  // CHECK: net.dequantize
  %4 = net.dequantize %3 : tensor<?x!b> -> tensor<?xf32>
  // CHECK: net.storage_cast {{.*}} -> tensor<?xui8>
  %5 = net.storage_cast %2 : tensor<?x!a> -> tensor<?xui8>
  // CHECK: net.observe %arg0 range [-1.5, 1.0e+20] {statistics = dense<1> : tensor<1xui8>} : tensor<?xf32>
  %6 = net.observe %x range [-1.5, 1.0e20] {statistics = dense<1> : tensor<1xui8>} : tensor<?xf32>
  // CHECK: net.cast "to int" %arg0 fused ["a", "b"] : tensor<?xf32> -> tensor<?xi64>
  %7 = net.cast "to int" %x fused ["a", "b"] : tensor<?xf32> -> tensor<?xi64>
  return
}

// CHECK: blob: "0x040000000000803F00000040"
{-# dialect_resources: {builtin: {blob: "0x040000000000803F00000040"}} #-}
