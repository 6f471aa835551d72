// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2xi32>) {
  // expected-error @+1 {{operand #0 must be ranked tensor of float or quantized values}}
  %0 = net.exp %x : tensor<2xi32>
  return
}

// -----
func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{holding a minimum and a maximum, in order}}
  %0 = net.clamp %x to [1.0, -inf] : tensor<2xf32>
  return
}

// -----
func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{operand 0 holds f32, but the result holds !quant.uniform}}
  %0 = net.sigmoid %x : tensor<2xf32> -> tensor<2x!quant.uniform<u8:f32, 0.5>>
  return
}

// -----
func.func @f(%x: tensor<2x3xf32>, %y: tensor<2xf32>) {
  // expected-error @+1 {{shapes 2x3 and 2 do not broadcast}}
  %0 = net.mul %x, %y : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----
func.func @f(%x: tensor<2xf32>, %y: tensor<2xf64>) {
  // expected-error @+1 {{operand 1 holds f64, but the result holds f32}}
  %0 = net.sub %x, %y : (tensor<2xf32>, tensor<2xf64>) -> tensor<2xf32>
  return
}

// -----
func.func @f(%x: tensor<2xi64>) {
  // expected-error @+1 {{only f32 and quantized results can be clamped}}
  %0 = net.add %x, %x clamp [0.0, inf] : tensor<2xi64>
  return
}

// -----
!q = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @f(%x: tensor<2x!q>) {
  // expected-error @+1 {{operand 0 and the result must be quantized per tensor}}
  %0 = net.add %x, %x : tensor<2x!q>
  return
}
