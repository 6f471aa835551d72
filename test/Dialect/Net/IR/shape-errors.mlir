// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x4x5xf32>) {
  // expected-error @+1 {{the result has shape 2, but the operands give 3}}
  %0 = net.shape %x : tensor<1x4x5xf32> -> tensor<2xi64>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<[3, -1]> : tensor<2xi64>
  // expected-error @+1 {{cannot reshape 1x4x5 to 3x-1}}
  %0 = net.reshape %x, %c : (tensor<1x4x5xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<?xi64>) {
  // expected-error @+1 {{in a vector of static length}}
  %0 = net.reshape %x, %w : (tensor<1x4x5xf32>, tensor<?xi64>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  // expected-error @+1 {{axis 4 is out of range}}
  %0 = net.flatten %x axis 4 : tensor<1x4x5xf32> -> tensor<?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  // expected-error @+1 {{axis 1 has extent 4, not 1}}
  %0 = net.squeeze %x axes [1] : tensor<1x4x5xf32> -> tensor<?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  // expected-error @+1 {{axis -1 is out of range for rank 4}}
  %0 = net.unsqueeze %x axes [-1] : tensor<1x4x5xf32> -> tensor<?x?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  // expected-error @+1 {{the permutation must name all 3 axes}}
  %0 = net.transpose %x [1, 0] : tensor<1x4x5xf32> -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x6x2x2xf32>) {
  // expected-error @+1 {{a multiple of 4 channels}}
  %0 = net.depth_to_space %x block 2 : tensor<1x6x2x2xf32> -> tensor<?x?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<3> : tensor<1xi64>
  // expected-error @+1 {{shapes 1x4x5 and 3 do not broadcast}}
  %0 = net.expand %x, %c : (tensor<1x4x5xf32>, tensor<1xi64>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<1> : tensor<1xi64>
  // expected-error @+1 {{a step cannot be 0}}
  %0 = net.slice %x, %c, %c axes [1] steps [0] : (tensor<1x4x5xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<1> : tensor<1xi64>
  // expected-error @+1 {{starts, ends, axes and steps need the same length}}
  %0 = net.slice %x, %c, %c axes [1, 2] : (tensor<1x4x5xf32>, tensor<1xi64>, tensor<1xi64>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<1> : tensor<1xi64>
  // expected-error @+1 {{axis 3 is out of range for rank 3}}
  %0 = net.gather %x, %c axis 3 : (tensor<1x4x5xf32>, tensor<1xi64>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<1> : tensor<3xi64>
  // expected-error @+1 {{'pads' needs 6 entries, not 3}}
  %0 = net.pad %x, %c constant : (tensor<1x4x5xf32>, tensor<3xi64>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<-1> : tensor<6xi64>
  // expected-error @+1 {{the padding leaves nothing of axis 0}}
  %0 = net.pad %x, %c edge : (tensor<1x4x5xf32>, tensor<6xi64>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>, %w: tensor<2x4x3xf32>) {
  // expected-error @+1 {{cannot join shapes 1x4x5 and 2x4x3 along axis 0}}
  %0 = net.concat %x, %w axis 0 : (tensor<1x4x5xf32>, tensor<2x4x3xf32>) -> tensor<?x?x?xf32>
  return
}
