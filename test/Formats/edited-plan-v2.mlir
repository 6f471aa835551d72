// RUN: quant-opt %s --quantize --split-input-file --verify-diagnostics | FileCheck %s

// A plan of version 2 may have been edited by hand.

// The rewrite follows the plan in the module, rather than the statistics.
// CHECK: net.quantize %arg0 {{.*}}!quant.uniform<u8:f32, 2.500000e-01:7>
// CHECK: net.matmul "chosen" {{.*}} -> tensor<1x2xf32>
// CHECK: net.matmul "left" {{.*}} : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.last_step = "share-tables",
                   net.scale_groups = [{tensors = ["x"], affine = [!quant.uniform<u8:f32, 0.25:7>]}]} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    %1 = net.matmul "chosen" %0, %w {net.placement = {kind = "quantized"}} : (!t, !w) -> !t
    %2 = net.matmul "left" %1, %w : (!t, !w) -> !t
    return %2 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
// expected-error @+1 {{'share-table' is no pass of --quantize; did you mean 'share-tables'}}
module attributes {net.last_step = "share-table"} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    %1 = net.matmul "dense" %0, %w {net.placement = {kind = "quantized"}} : (!t, !w) -> !t
    return %1 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.last_step = "share-tables"} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    // expected-error @+1 {{net.placement: 'kind' must be one of}}
    %1 = net.matmul "dense" %0, %w {net.placement = {kind = "int"}} : (!t, !w) -> !t
    return %1 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.last_step = "share-tables"} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    // expected-error @+1 {{unknown key 'quantised_result'; did you mean 'quantized_result'}}
    %1 = net.matmul "dense" %0, %w {net.placement = {kind = "quantized", quantised_result}} : (!t, !w) -> !t
    return %1 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.last_step = "share-tables"} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    // expected-error @+1 {{it cannot be placed as 'table'}}
    %1 = net.matmul "dense" %0, %w {net.placement = {kind = "table"}} : (!t, !w) -> !t
    return %1 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.last_step = "share-tables"} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    // expected-error @+1 {{it must stay in float, as target 'onnxruntime' has no integer kernel for Tanh}}
    %1 = net.tanh "tanh" %0 {net.placement = {kind = "quantized"}} : !t
    return %1 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.last_step = "share-tables"} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    // expected-error @+1 {{net.shared_table: needs 256 'entries'}}
    %1 = net.tanh "tanh" %0 {net.placement = {kind = "table"}, net.shared_table = {
        input = !quant.uniform<i8:f32, 1.0>, output = !quant.uniform<i8:f32, 1.0>, entries = array<i32: 1>}} : !t
    return %1 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
// expected-error @+1 {{net.scale_groups: 'y' is no f32 tensor, or is in two groups}}
module attributes {net.last_step = "share-tables", net.scale_groups = [{tensors = ["y"], affine = [!quant.uniform<u8:f32, 1.0>]}]} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    %1 = net.matmul "dense" %0, %w {net.placement = {kind = "quantized"}} : (!t, !w) -> !t
    return %1 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
// expected-error @+1 {{net.scale_groups: expected a type such as}}
module attributes {net.last_step = "share-tables", net.scale_groups = [{tensors = ["x"], affine = [i8]}]} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    %1 = net.matmul "dense" %0, %w {net.placement = {kind = "quantized"}} : (!t, !w) -> !t
    return %1 : !t
  }
}

// -----
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.last_step = "share-tables", net.scale_groups = [{tensors = ["x"], affine = [!quant.uniform<i8:f32, 1.0>]}]} {
  func.func @main(%x: !t {net.name = "x"}) -> !t {
    %w = net.constant dense<1.0> : !w
    %0 = net.observe %x range [0.0, 1.0] : !t
    // expected-error @+1 {{the scale group of 'x' has no uint8 type}}
    %1 = net.matmul "dense" %0, %w {net.placement = {kind = "quantized"}} : (!t, !w) -> !t
    return %1 : !t
  }
}
