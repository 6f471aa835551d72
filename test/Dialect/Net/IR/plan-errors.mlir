// RUN: quant-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a sum has the operands 0 and 1}}
#placement = #net.placement<residual_add, index = 2>

// -----
// expected-error @+1 {{only 'table' and 'residual_add' have an 'index'}}
#placement = #net.placement<quantized, index = 1>

// -----
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{it cannot be placed as 'residual_add'}}
  %0 = net.tanh %x {net.placement = #net.placement<residual_add>} : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{must be a #net.placement}}
  %0 = net.tanh %x {net.placement = "quantized"} : tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----
// expected-error @+1 {{expected a type such as}}
#group = #net.scale_group<tensors = ["x"], affine = [i8]>

// -----
// expected-error @+1 {{an activation has at most 16 bits}}
#group = #net.scale_group<tensors = ["x"], given = !quant.uniform<i32:f32, 1.0>>

// -----
// expected-error @+1 {{needs a list of 'affine' or 'symmetric' types}}
#group = #net.scale_group<tensors = ["x"]>

// -----
// expected-error @+1 {{must be an array of #net.scale_group}}
module attributes {net.scale_groups = ["x"]} {}

// -----
// expected-error @+1 {{needs 256 'entries'}}
#table = #net.shared_table<input = !quant.uniform<i8:f32, 1.0>, output = !quant.uniform<i8:f32, 1.0>, entries = [1]>
