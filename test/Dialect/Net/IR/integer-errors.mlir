// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x3xi32>) {
  // expected-error @+1 {{needs 3 shifts, not 2}}
  %0 = net.rescale %x shifts [1, 2] axis 1 : tensor<2x3xi32>
  return
}

// -----
func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{shifts must lie between 2 and 62}}
  %0 = net.rescale %x multipliers [5] shifts [1] : tensor<2xi32>
  return
}

// -----
func.func @f(%x: tensor<2xi64>) {
  // expected-error @+1 {{multipliers must lie between 0 and 32767}}
  %0 = net.rescale %x multipliers [40000] shifts [20] : tensor<2xi64> -> tensor<2xi32>
  return
}

// -----
func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{can round twice only with 32-bit multipliers}}
  %0 = net.rescale %x shifts [3] double_round : tensor<2xi32>
  return
}

// -----
!a = !quant.uniform<i8:f32, 0.5>
func.func @f(%x: tensor<2x!a>) {
  %t = net.constant dense<0> : tensor<255xi8>
  // expected-error @+1 {{needs a constant of 256 entries}}
  %0 = net.table %x, %t : (tensor<2x!a>, tensor<255xi8>) -> tensor<2x!a>
  return
}

// -----
func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{result 0 of the body has type}}
  %0 = net.subgraph (%x) : (tensor<2xf32>) -> tensor<3xf32> {
  ^bb0(%a: tensor<2xf32>):
    net.yield %a : tensor<2xf32>
  }
  return
}

// -----
func.func @f(%x: tensor<2x4xf32>, %scale: tensor<2xf32>) {
  // expected-error @+1 {{the parameter needs shape 4, not 2}}
  %0 = net.layer_norm %x, %scale : (tensor<2x4xf32>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}
