// RUN: quant-opt %s --convert-net-to-tosa --split-input-file --verify-diagnostics | FileCheck %s

!a = !quant.uniform<u8:f32, 0.5:3>
// Unsigned integers move down by 128.
// CHECK:      @unsigned(%arg0: tensor<4xi8> {net.scale = 5.{{.*}}, net.zero_point = -125 : i32})
// CHECK:      tosa.rescale
// CHECK-NEXT: tosa.clamp {{.*}} {max_val = -28 : i8, min_val = -125 : i8}
func.func @unsigned(%x: tensor<4x!a>) -> tensor<4x!a> {
  %0 = net.rescale %x shifts [1] bounds [3, 100] : tensor<4x!a>
  return %0 : tensor<4x!a>
}

// -----
func.func @dynamic(%x: tensor<?xi32>) -> tensor<?xi32> {
  // expected-error @+1 {{fix the inputs with 'input_shapes'}}
  %0 = net.add %x, %x : tensor<?xi32>
  return %0 : tensor<?xi32>
}

// -----
!a = !quant.uniform<i8:f32, 0.5>
func.func @quantized(%x: tensor<4x!a>) -> tensor<4x!a> {
  // expected-error @+1 {{run --lower-to-integer first}}
  %0 = net.add %x, %x : tensor<4x!a>
  return %0 : tensor<4x!a>
}

// -----
func.func @float(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{node 'act' (net.mish): TOSA has no such op}}
  %0 = net.mish "act" %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----
func.func @data_dependent(%x: tensor<4xi32>) -> tensor<1x?xi64> {
  // expected-error @+1 {{TOSA has no shapes that depend on data}}
  %0 = net.non_zero %x : tensor<4xi32> -> tensor<1x?xi64>
  return %0 : tensor<1x?xi64>
}

// -----
// CHECK-LABEL: @product_of_flags
// CHECK-NEXT:  tosa.reduce_all
func.func @product_of_flags(%x: tensor<4xi1>) -> tensor<1xi1> {
  %0 = net.reduce %x prod axes [0] keep_dims : tensor<4xi1> -> tensor<1xi1>
  return %0 : tensor<1xi1>
}
