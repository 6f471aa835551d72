// RUN: split-file %s %t
// RUN: quant-opt %t/uncalibrated.mlir --quantize --verify-diagnostics
// RUN: quant-opt %t/configured.mlir --configure --quantize --verify-diagnostics
// RUN: quant-opt %t/quantized.mlir --calibrate --verify-diagnostics
// RUN: quant-opt %t/unmatched.mlir --configure=float_node_list=frist --verify-diagnostics
// RUN: quant-opt %t/no-samples.mlir --calibrate --verify-diagnostics
// RUN: quant-opt %t/damaged.mlir --quantize --verify-diagnostics
// RUN: quant-opt %t/infinite.mlir --configure=weight_only --quantize --verify-diagnostics

//--- uncalibrated.mlir
// expected-error @+1 {{the network has no statistics; run --calibrate first}}
module {
  func.func @main() { return }
}

//--- configured.mlir
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{there are no statistics for 'input0'; run --calibrate first}}
  %0 = net.matmul %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

//--- quantized.mlir
// expected-error @+1 {{the model is quantized already; start from its float form}}
module attributes {net.stage = "quantized"} {
  func.func @main(%x: tensor<2x!quant.uniform<u8:f32, 0.5>>) { return }
}

//--- unmatched.mlir
// expected-error @+1 {{'frist' matches no node; did you mean 'first'}}
module {
  func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
    %0 = net.exp "first" %x : tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}

//--- no-samples.mlir
// expected-error-re @+1 {{cannot read '{{.*}}absent.npz': No such file}}
module attributes {net.samples = "absent.npz"} {
  func.func @main(%x: tensor<2xf32>) { return }
}

//--- damaged.mlir
// expected-error @+1 {{tensor 'input0': the statistics are damaged; calibrate again}}
module attributes {net.stage = "calibrated"} {
  func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
    %0 = net.observe %x range [0.0, 1.0] {statistics = dense<1> : tensor<3xui8>} : tensor<2xf32>
    return %0 : tensor<2xf32>
  }
}

//--- infinite.mlir
func.func @main(%x: tensor<1x1xf32>) -> tensor<1x1xf32> {
  %w = net.constant dense<0x7F800000> : tensor<1x1xf32>
  // expected-error @+1 {{the weights or the bias hold NaN or infinity}}
  %0 = net.matmul %x, %w : (tensor<1x1xf32>, tensor<1x1xf32>) -> tensor<1x1xf32>
  return %0 : tensor<1x1xf32>
}
