// RUN: split-file %s %t
// RUN: sed 's/LIMIT/max_stride: 3, max_kernel_height: 4, max_kernel_area: 20/' %t/chip.yaml > %t/enough.yaml
// RUN: quant-opt %t/pool.mlir --configure=target=%t/enough.yaml --convert-net-to-tosa | FileCheck %s
// RUN: sed 's/LIMIT/max_stride: 2/' %t/chip.yaml > %t/stride.yaml
// RUN: not quant-opt %t/pool.mlir --configure=target=%t/stride.yaml --convert-net-to-tosa 2>&1 | FileCheck %s --check-prefix=STRIDE
// RUN: sed 's/LIMIT/max_kernel_height: 3/' %t/chip.yaml > %t/height.yaml
// RUN: not quant-opt %t/pool.mlir --configure=target=%t/height.yaml --convert-net-to-tosa 2>&1 | FileCheck %s --check-prefix=HEIGHT
// RUN: sed 's/LIMIT/max_kernel_area: 19/' %t/chip.yaml > %t/area.yaml
// RUN: not quant-opt %t/pool.mlir --configure=target=%t/area.yaml --convert-net-to-tosa 2>&1 | FileCheck %s --check-prefix=AREA
// RUN: not quant-opt %t/volume.mlir --configure=target=%t/enough.yaml --convert-net-to-tosa 2>&1 | FileCheck %s --check-prefix=DEPTH

// CHECK:  tosa.max_pool2d
// STRIDE: node 'pool'{{.*}} takes a stride of at most 2, not 3
// HEIGHT: node 'pool'{{.*}} takes a kernel height of at most 3, not 4
// AREA:   node 'pool'{{.*}} takes a kernel area of at most 19, not 20
// DEPTH:  node 'conv'{{.*}} takes a kernel depth of at most 1, not 2

//--- chip.yaml
version: 2
base: tosa
tosa:
  max_pool2d: {LIMIT}
  conv3d: {max_kernel_depth: 1}

//--- pool.mlir
func.func @main(%x: tensor<1x1x7x8xf32>) -> tensor<1x1x2x2xf32> {
  %0 = net.max_pool "pool" %x kernel [4, 5] strides [3, 3] : tensor<1x1x7x8xf32> -> tensor<1x1x2x2xf32>
  return %0 : tensor<1x1x2x2xf32>
}

//--- volume.mlir
func.func @main(%x: tensor<1x1x3x3x3xf32>) -> tensor<1x1x2x1x1xf32> {
  %w = net.constant dense<1.0> : tensor<1x1x2x3x3xf32>
  %0 = net.conv "conv" %x, %w : (tensor<1x1x3x3x3xf32>, tensor<1x1x2x3x3xf32>) -> tensor<1x1x2x1x1xf32>
  return %0 : tensor<1x1x2x1x1xf32>
}
