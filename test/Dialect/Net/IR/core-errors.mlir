// RUN: quant-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{resource 'absent' has no data}}
%0 = net.constant dense_resource<absent> : tensor<2xf32>

// -----
// expected-error @+1 {{resource 'short' holds 4 bytes, but its type needs 8}}
%0 = net.constant dense_resource<short> : tensor<2xf32>
{-# dialect_resources: {builtin: {short: "0x040000000000803F"}} #-}

// -----
// expected-error @+1 {{the value must have type tensor<2xui8>}}
%0 = net.constant dense<1> : tensor<2xi8> as tensor<2x!quant.uniform<u8:f32, 0.5>>

// -----
func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{zero point 1000 is outside the range of int8}}
  %0 = net.quantize %x : tensor<2xf32> -> tensor<2x!quant.uniform<i8:f32, 0.5:1000>>
  return
}

// -----
!q = !quant.uniform<i8:f32:1, {0.5, 0.5}>
func.func @f(%x: tensor<2x!q>) {
  // expected-error @+1 {{the quantized axis 1 is out of range for rank 1}}
  %0 = net.dequantize %x : tensor<2x!q> -> tensor<2xf32>
  return
}

// -----
!a = !quant.uniform<i8:f32, 0.5>
func.func @f(%x: tensor<3x!a>) {
  // expected-error @+1 {{shape 3 needs 3 scales and zero points, not 2 and 2}}
  %0 = net.requantize %x : tensor<3x!a> -> tensor<3x!quant.uniform<i8:f32:0, {0.5, 0.5}>>
  return
}

// -----
func.func @f(%x: tensor<2xi8>) {
  // expected-error @+1 {{must cast between a quantized type and its storage}}
  %0 = net.storage_cast %x : tensor<2xi8> -> tensor<2x!quant.uniform<u8:f32, 0.5>>
  return
}

// -----
func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{statistics must be a tensor of ui8}}
  %0 = net.observe %x range [0.0, 1.0] {statistics = dense<1.0> : tensor<1xf32>} : tensor<2xf32>
  return
}

// -----
func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{the result has shape 3, but the operands give 2}}
  %0 = net.cast %x : tensor<2xf32> -> tensor<3xi32>
  return
}

// -----
// expected-error @+1 {{newer version of the net dialect's format; upgrade quant-opt}}
module attributes {net.version = 4} {}

// -----
// expected-error @+1 {{unknown attribute "net.sample"}}
module attributes {net.sample = "x.npz"} {}

// -----
// expected-error @+1 {{attribute "net.name" must be a non-empty string}}
func.func private @f(tensor<2xf32> {net.name = 1})

// -----
func.func @f(%steps: tensor<1x2x8xui8>, %scales: tensor<1x2xf32>) {
  // expected-error @+1 {{needs 2, 4 or 8 bits}}
  %0 = net.unpack %steps, %scales bits 3 : (tensor<1x2x8xui8>, tensor<1x2xf32>) -> tensor<1x32xf32>
  return
}

// -----
func.func @f(%steps: tensor<1x2x8xui8>, %scales: tensor<1x2xf32>) {
  // expected-error @+1 {{the data must have type tensor<1x3x8xui8>}}
  %0 = net.unpack %steps, %scales bits 4 : (tensor<1x2x8xui8>, tensor<1x2xf32>) -> tensor<1x33xf32>
  return
}
