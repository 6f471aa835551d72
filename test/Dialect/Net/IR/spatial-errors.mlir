// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<1x4x5xf32>) {
  // expected-error @+1 {{the kernel needs 1 static extents}}
  %0 = net.max_pool %x kernel [2, 2] : tensor<1x4x5xf32> -> tensor<?x?x?xf32>
  return
}

// -----
!a = !quant.uniform<u8:f32, 0.5>
!b = !quant.uniform<u8:f32, 0.25>
func.func @f(%x: tensor<1x4x5x!a>) {
  // expected-error @+1 {{the result must keep the input's quantized type}}
  %0 = net.max_pool %x kernel [2] : tensor<1x4x5x!a> -> tensor<1x4x4x!b>
  return
}

// -----
func.func @f(%x: tensor<4x5xf32>) {
  // expected-error @+1 {{the input needs a batch axis, a channel axis and 1 to 3 spatial axes}}
  %0 = net.avg_pool %x kernel [2] : tensor<4x5xf32> -> tensor<4x4xf32>
  return
}

// -----
func.func @f(%x: tensor<4x5xf32>) {
  // expected-error @+1 {{the input needs a spatial axis}}
  %0 = net.global_avg_pool %x : tensor<4x5xf32> -> tensor<4x1xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  // expected-error @+1 {{axis 1 is named twice}}
  %0 = net.reduce %x sum axes [1, 1] : tensor<1x4x5xf32> -> tensor<?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  // expected-error @+1 {{axis 3 is out of range for rank 3}}
  %0 = net.softmax %x axis 3 : tensor<1x4x5xf32> -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<2.0> : tensor<2xf32>
  // expected-error @+1 {{the target needs one entry for each of the 3 axes}}
  %0 = net.resize %x, %c linear half_pixel : (tensor<1x4x5xf32>, tensor<2xf32>) -> tensor<?x?x?xf32>
  return
}

// -----
func.func @f(%x: tensor<1x4x5xf32>) {
  %c = net.constant dense<-1.0> : tensor<3xf32>
  // expected-error @+1 {{cannot resize by a factor of -1}}
  %0 = net.resize %x, %c linear half_pixel : (tensor<1x4x5xf32>, tensor<3xf32>) -> tensor<?x?x?xf32>
  return
}
