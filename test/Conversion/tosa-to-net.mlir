// RUN: quant-opt %s --convert-tosa-to-net | FileCheck %s

// Channels come first from the first layer to the last, and the flattening
// needs no transpose, as the weights are reordered instead.
// CHECK:     net.transpose {{.*}} %arg0 [0, 3, 1, 2]
// CHECK:     net.conv "depthwise" {{.*}} groups 2
// CHECK-NOT: net.transpose
// CHECK:     net.clamp {{.*}} to [0.0, inf]
// CHECK-NOT: net.transpose
// CHECK:     net.resize {{.*}} linear half_pixel
// CHECK-NOT: net.transpose
// CHECK:     net.avg_pool
// CHECK-NOT: net.transpose
// CHECK:     net.constant dense<{{.*}}[1.0{{.*}}], [3.0{{.*}}], [2.0{{.*}}], [4.0
// CHECK:     net.matmul
// CHECK:     net.arg_max {{.*}} axis 2
// CHECK-NOT: tosa.
func.func @main(%x: tensor<1x2x4x2xf32>) -> tensor<1x1xi32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %filters = "tosa.const"() {values = dense<0.5> : tensor<3x3x2x1xf32>} : () -> tensor<3x3x2x1xf32>
  %0 = tosa.depthwise_conv2d %x, %filters, %zero, %zero, %zero
      {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
      : (tensor<1x2x4x2xf32>, tensor<3x3x2x1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>)
      -> tensor<1x2x4x2xf32> loc("depthwise")
  %1 = tosa.clamp %0 {min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32}
      : (tensor<1x2x4x2xf32>) -> tensor<1x2x4x2xf32>
  %scale = tosa.const_shape {values = dense<[4, 2, 4, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %offset = tosa.const_shape {values = dense<-1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %border = tosa.const_shape {values = dense<1> : tensor<2xindex>} : () -> !tosa.shape<2>
  %2 = tosa.resize %1, %scale, %offset, %border {mode = BILINEAR}
      : (tensor<1x2x4x2xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x4x8x2xf32>
  %3 = tosa.avg_pool2d %2, %zero, %zero
      {acc_type = f32, kernel = array<i64: 4, 4>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 4, 4>}
      : (tensor<1x4x8x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x2x2xf32>
  %row = tosa.const_shape {values = dense<[1, 1, 4]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %4 = tosa.reshape %3, %row : (tensor<1x1x2x2xf32>, !tosa.shape<3>) -> tensor<1x1x4xf32>
  %weights = "tosa.const"() {values = dense<[[[1.0], [2.0], [3.0], [4.0]]]> : tensor<1x4x1xf32>} : () -> tensor<1x4x1xf32>
  %5 = tosa.matmul %4, %weights, %zero, %zero
      : (tensor<1x1x4xf32>, tensor<1x4x1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x1xf32>
  %6 = tosa.argmax %5 {axis = 2 : i32} : (tensor<1x1x1xf32>) -> tensor<1x1xi32>
  return %6 : tensor<1x1xi32>
}
