// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x3x3xf32>) {
  // expected-error @+1 {{the input has 4 channels, but the weights need 3}}
  %0 = net.conv %x, %w : (tensor<1x4x5xf32>, tensor<2x3x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{weights of shape 2x4x3 do not form 3 static groups}}
  %0 = net.conv %x, %w groups 3 : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4xf32>) {
  // expected-error @+1 {{the input and the weights need one rank of 3 or more}}
  %0 = net.conv %x, %w : (tensor<1x4x5xf32>, tensor<2x4xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{'strides' must lie between 1 and}}
  %0 = net.conv %x, %w strides [0] : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{'pads' needs 2 entries, not 1}}
  %0 = net.conv %x, %w pads [1] : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{'pads' and 'auto_pad' exclude each other}}
  %0 = net.conv %x, %w pads [1, 1] auto_pad same_upper : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{the window spans 7, more than the padded extent 5}}
  %0 = net.conv %x, %w dilations [3] : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{the bias needs shape 2, not 3}}
  %0 = net.conv %x, %w, %b : (tensor<1x4x5xf32>, tensor<2x4x3xf32>, tensor<3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{the result has shape 1x2x5, but the operands give 1x2x3}}
  %0 = net.conv %x, %w : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<1x2x5xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<4x2x3xf32>) {
  // expected-error @+1 {{'output_padding' must be less than the stride}}
  %0 = net.conv_transpose %x, %w output_padding [1] : (tensor<1x4x5xf32>, tensor<4x2x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<4x2x3xf32>) {
  // expected-error @+1 {{'pads' crop the whole output}}
  %0 = net.conv_transpose %x, %w pads [4, 3] : (tensor<1x4x5xf32>, tensor<4x2x3xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<2x3xf32>, %w: tensor<2x3xf32>) {
  // expected-error @+1 {{the input has 3 columns, but the weights need 2}}
  %0 = net.matmul %x, %w : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<3xf32>, %w: tensor<3x3xf32>) {
  // expected-error @+1 {{both operands need rank 2 or more}}
  %0 = net.matmul %x, %w : (tensor<3xf32>, tensor<3x3xf32>) -> tensor<?xf32>
  return
}

// -----
func.func @f(%x: tensor<2x2xf32>, %w: tensor<2x2xf16>) {
  // expected-error @+1 {{f16 weights do not go with an f32 input}}
  %0 = net.matmul %x, %w : (tensor<2x2xf32>, tensor<2x2xf16>) -> tensor<2x2xf32>
  return
}

// -----
!a = !quant.uniform<u8:f32, 0.5>
func.func @f(%x: tensor<2x2x!a>, %w: tensor<2x2xf32>) {
  // expected-error @+1 {{a quantized input needs quantized weights}}
  %0 = net.matmul %x, %w : (tensor<2x2x!a>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----
!a = !quant.uniform<u8:f32, 0.5>
!w = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @f(%x: tensor<2x2x!a>, %w: tensor<2x2x!w>) {
  // expected-error @+1 {{the weights must be quantized per tensor or along their output channels}}
  %0 = net.matmul %x, %w : (tensor<2x2x!a>, tensor<2x2x!w>) -> tensor<2x2xf32>
  return
}

// -----
!a = !quant.uniform<u8:f32, 0.5>
func.func @f(%x: tensor<2x2x!a>, %w: tensor<2x2x!a>, %b: tensor<2xf16>) {
  // expected-error @+1 {{the bias must be quantized to i32}}
  %0 = net.matmul %x, %w, %b : (tensor<2x2x!a>, tensor<2x2x!a>, tensor<2xf16>) -> tensor<2x2xf32>
  return
}

// -----
!a = !quant.uniform<u8:f32, 0.5>
!w = !quant.uniform<i8:f32:1, {0.5, 0.25}>
!b = !quant.uniform<i32:f32, 0.25>
func.func @f(%x: tensor<2x2x!a>, %w: tensor<2x2x!w>, %b: tensor<2x!b>) {
  // expected-error @+1 {{the bias has scale 2.500000e-01 in channel 1, but the input scale times the weight scale is 1.250000e-01}}
  %0 = net.matmul %x, %w, %b : (tensor<2x2x!a>, tensor<2x2x!w>, tensor<2x!b>) -> tensor<2x2xf32>
  return
}

// -----
!a = !quant.uniform<u8:f32, 0.5>
!sum = !quant.uniform<i32:f32, 0.25:1>
func.func @f(%x: tensor<2x2x!a>, %w: tensor<2x2x!a>) {
  // expected-error @+1 {{the result must have zero point 0}}
  %0 = net.matmul %x, %w : (tensor<2x2x!a>, tensor<2x2x!a>) -> tensor<2x2x!sum>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<4xf32>, %d: tensor<5xf32>) {
  // expected-error @+1 {{the parameter needs shape 4, not 5}}
  %0 = net.batch_norm %x, %w, %b, %c, %d : (tensor<1x4x5xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<5xf32>) -> tensor<?x?x?xf32>
  return
}
