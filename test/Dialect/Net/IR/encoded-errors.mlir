// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{expected an element such as int8 or uint4}}
  %0 = net.decode %data, %scales <int3, axis 0, f32, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{expected 'axis' or 'tensor'}}
  %0 = net.decode %data, %scales <int8, rows, f32, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{expected 'none' or 'zero_point'}}
  %0 = net.decode %data, %scales <int8, axis 0, f32, minimum> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{scales are f32, f16 or bf16}}
  %0 = net.decode %data, %scales <int8, axis 0, f64, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{a block cannot have -4 elements}}
  %0 = net.decode %data, %scales <int8, axis 1 block -4, f32, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{packed elements are uint2, uint4 or uint8, not int4}}
  %0 = net.decode %data, %scales <int4 packed, axis 1 block 4, f32, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{packed elements need blocks of whole bytes along axis 1}}
  %0 = net.decode %data, %scales <uint4 packed, axis 1 block 3, f32, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{the axis 2 is out of range for rank 2}}
  %0 = net.decode %data, %scales <int8, axis 2, f32, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{needs zero points if its encoding says 'zero_point'}}
  %0 = net.decode %data, %scales <int8, axis 0, f32, zero_point> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{the data must have type tensor<2x4xui8>}}
  %0 = net.decode %data, %scales <uint8, axis 0, f32, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%data: tensor<2x4xi8>, %scales: tensor<2xf32>) {
  // expected-error @+1 {{the scales must have type tensor<2x2xf32>}}
  %0 = net.decode %data, %scales <int8, axis 1 block 2, f32, none> : (tensor<2x4xi8>, tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----
func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{needs a last axis for its blocks}}
  %0 = net.round_dynamic %x block 4 : tensor<f32>
  return
}
