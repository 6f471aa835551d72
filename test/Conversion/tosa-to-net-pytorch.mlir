// RUN: quant-opt %s --split-input-file --convert-tosa-to-net --net-cleanup | FileCheck %s

// The bias and the ReLU of a dense layer come after reshapes.
// CHECK-LABEL: @dense
// CHECK:       net.matmul {{.*}} %arg0, %{{.*}}, %{{.*}} clamp [0.0, inf]
// CHECK-NEXT:  return
func.func @dense(%x: tensor<1x3x2xf32>) -> tensor<1x3x2xf32> {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %w = "tosa.const"() {values = dense<[[[1.0, 2.0], [3.0, 4.0]]]> : tensor<1x2x2xf32>} : () -> tensor<1x2x2xf32>
  %b = "tosa.const"() {values = dense<[[5.0, 6.0]]> : tensor<1x2xf32>} : () -> tensor<1x2xf32>
  %flat = tosa.const_shape {values = dense<[3, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %back = tosa.const_shape {values = dense<[1, 3, 2]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %0 = tosa.matmul %x, %w, %zero, %zero : (tensor<1x3x2xf32>, tensor<1x2x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x3x2xf32>
  %1 = tosa.reshape %0, %flat : (tensor<1x3x2xf32>, !tosa.shape<2>) -> tensor<3x2xf32>
  %2 = tosa.add %1, %b : (tensor<3x2xf32>, tensor<1x2xf32>) -> tensor<3x2xf32>
  %3 = tosa.reshape %2, %back : (tensor<3x2xf32>, !tosa.shape<3>) -> tensor<1x3x2xf32>
  %4 = tosa.clamp %3 {min_val = 0.0 : f32, max_val = 3.40282347E+38 : f32} : (tensor<1x3x2xf32>) -> tensor<1x3x2xf32>
  return %4 : tensor<1x3x2xf32>
}

// -----
// A comparison goes through f64, and a number is spelled in the full shape.
// CHECK-LABEL: @widened
// CHECK-NOT:   f64
// CHECK:       net.leaky_relu {{.*}} %arg0 {{.*}} {alpha = 2.5{{0*}}e-01
!t = tensor<2x2xf32>
func.func @widened(%x: !t) -> !t {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1x1xf64>} : () -> tensor<1x1xf64>
  %slope = "tosa.const"() {values = dense<0.25> : !t} : () -> !t
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %0 = tosa.cast %x : (!t) -> tensor<2x2xf64>
  %1 = tosa.greater %0, %zero : (tensor<2x2xf64>, tensor<1x1xf64>) -> tensor<2x2xi1>
  %2 = tosa.mul %slope, %x, %shift : (!t, !t, tensor<1xi8>) -> !t
  %3 = tosa.select %1, %x, %2 : (tensor<2x2xi1>, !t, !t) -> !t
  return %3 : !t
}

// -----
// A result in f64 keeps its type.
// CHECK-LABEL: @wide_result
// CHECK:       net.cast {{.*}} -> tensor<2xf64>
func.func @wide_result(%x: tensor<2xf32>) -> tensor<2xf64> {
  %0 = tosa.cast %x : (tensor<2xf32>) -> tensor<2xf64>
  return %0 : tensor<2xf64>
}

// -----
// A resize that changes the channels means nothing, and stays as it is.
// CHECK-LABEL: @bad_resize
// CHECK:       tosa.resize
func.func @bad_resize(%x: tensor<1x2x2x1xf32>) -> tensor<1x2x2x3xf32> {
  %scale = tosa.const_shape {values = dense<1> : tensor<4xindex>} : () -> !tosa.shape<4>
  %none = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %0 = tosa.resize %x, %scale, %none, %none {mode = BILINEAR}
      : (tensor<1x2x2x1xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x2x2x3xf32>
  return %0 : tensor<1x2x2x3xf32>
}
