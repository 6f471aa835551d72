// RUN: quant-opt %s --split-input-file --net-cleanup --verify-diagnostics | FileCheck %s

// Names become unique, and whoever has a name of its own keeps it.
// CHECK: net.version = 3
// CHECK: net.exp "exp_1"
// CHECK: net.log "exp"
// CHECK: net.neg "exp_2"
// CHECK: net.silu "x_1"
!t = tensor<2xf32>
func.func @main(%x: !t {net.name = "x"}) -> !t {
  %0 = net.exp %x : !t
  %1 = net.log "exp" %0 : !t
  %2 = net.neg "exp" %1 : !t
  %3 = net.sigmoid %2 : !t
  %4 = net.mul "x" %2, %3 : !t
  return %4 : !t
}

// -----
// expected-error @+1 {{the module holds several functions, 'a', 'b'; name the network with 'entry', as in entry=a}}
module {
  func.func @a() { return }
  func.func @b() { return }
}

// -----
// expected-error @+1 {{function 'main': must take and return ranked tensors of numbers, not f32}}
module {
  func.func @main(%x: f32) { return }
}

// -----

// The scales of an encoding keep their type when halves are widened.

// CHECK-LABEL: @half_scales
// CHECK: net.decode {{.*}} f16, none> : (tensor<2x2xi8>, tensor<2xf16>)
func.func @half_scales(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %data = net.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %scales = net.constant dense<[0.5, 0.25]> : tensor<2xf16>
  %w = net.decode %data, %scales <int8_narrow, axis 1, f16, none>
      : (tensor<2x2xi8>, tensor<2xf16>) -> tensor<2x2xf32>
  %y = net.matmul "y" %x, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
