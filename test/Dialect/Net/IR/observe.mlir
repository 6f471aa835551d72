// RUN: quant-opt %s --split-input-file --verify-diagnostics | quant-opt --split-input-file | FileCheck %s
// RUN: quant-opt %s --split-input-file --verify-diagnostics --mlir-print-op-generic \
// RUN:   | quant-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @written
// CHECK-NEXT:  net.observe %arg0 range [-1.0, 4.0] : tensor<1x2xf32>
// CHECK-NEXT:  net.observe %arg1 range [-1.0, 4.0] axis 1 channels {{\[\[}}-1.0, 4.0], [0.0, 0.5]] : tensor<1x2xf32>
// CHECK-NEXT:  net.observe %arg1 range [0.0, 1.0] axis 0 channels {{\[\[}}0.0, 1.0]] : tensor<1x2xf32>
func.func @written(%x: tensor<1x2xf32>, %y: tensor<1x2xf32>) {
  %0 = net.observe %x range [-1.0, 4.0] : tensor<1x2xf32>
  %1 = net.observe %y range [-1.0, 4.0] axis 1 channels [[-1.0, 4.0], [0.0, 0.5]] : tensor<1x2xf32>
  %2 = net.observe %y range [0.0, 1.0] axis 0 channels [[0.0, 1.0]] : tensor<1x2xf32>
  return
}

// -----
func.func @infinite(%x: tensor<1x2xf32>) {
  // expected-error @+1 {{a written range must be finite}}
  %0 = net.observe %x range [0.0, inf] : tensor<1x2xf32>
  return
}

// -----
func.func @axis(%x: tensor<1x2xf32>) {
  // expected-error @+1 {{has no axis 2; its rank is 2}}
  %0 = net.observe %x range [0.0, 1.0] axis 2 channels [[0.0, 1.0]] : tensor<1x2xf32>
  return
}

// -----
func.func @count(%x: tensor<1x2xf32>) {
  // expected-error @+1 {{has 1 channels, but its shape is 1x2; write a range for each index of axis 1}}
  %0 = net.observe %x range [0.0, 1.0] axis 1 channels [[0.0, 1.0]] : tensor<1x2xf32>
  return
}

// -----
func.func @order(%x: tensor<1x2xf32>) {
  // expected-error @+1 {{each channel needs a minimum and a maximum, in order}}
  %0 = net.observe %x range [0.0, 1.0] axis 1 channels [[0.0, 1.0], [1.0, 0.5]] : tensor<1x2xf32>
  return
}

// -----
func.func @span(%x: tensor<1x2xf32>) {
  // expected-error @+1 {{write that as its range}}
  %0 = net.observe %x range [0.0, 1.0] axis 1 channels [[0.0, 1.0], [0.0, 2.0]] : tensor<1x2xf32>
  return
}

// -----
func.func @both(%x: tensor<1x2xf32>) {
  // expected-error @+1 {{takes either channels or statistics}}
  %0 = net.observe %x range [0.0, 1.0] axis 0 channels [[0.0, 1.0]] {statistics = dense<1> : tensor<3xui8>} : tensor<1x2xf32>
  return
}
