// RUN: quant-opt %s --calibrate="preset=llm_int4 data=%example/calibration.npz max_calib_data_size=8" -o %t.mlir
// RUN: quant-opt %t.mlir --configure=wide_share=0.5 --widen-layers 2>%t.said | FileCheck %s
// RUN: FileCheck %s --check-prefix=SAID < %t.said

// The preset's share holds neither layer, and without samples nothing can be measured.
// RUN: quant-opt %t.mlir --widen-layers 2>&1 | FileCheck %s --check-prefix=NONE
// RUN: quant-opt %s --configure="preset=llm_int4 wide_share=0.5" --widen-layers 2>&1 | FileCheck %s --check-prefix=NONE

// RUN: quant-opt %s --configure="preset=llm_int8 wide_share=0.5" --quantize 2>&1 | FileCheck %s --check-prefix=UNUSED
// RUN: not quant-opt %s --configure=wide_share=2 2>&1 | FileCheck %s --check-prefix=RANGE

// SAID: remark: gave 8 bits to 'loud', for 50.0% of the weights
// CHECK: net.matmul "loud" {{.*}}#net.precision<dynamic, weight_bits = 8>
// CHECK: net.matmul "quiet" %{{[0-9]+}}, %{{[0-9]+}} transposed :

// NONE: net.last_step = "choose-precision"
// NONE-NOT: net.precision

// UNUSED: warning: {{.*}}'wide_share'{{.*}}no layer has 4-bit blocks
// RANGE: error: {{.*}}wide_share

!image = tensor<1x1x28x28xf32>
!row = tensor<1x28xf32>
!sums = tensor<1x1x28x1xf32>
func.func @main(%x: !image {net.name = "image"}) -> !sums {
  %large = net.constant dense<[[3.1, -4.1, 5.9, -2.6, 5.3, -5.8, 9.7, -9.3, 2.3, -8.4, 6.2, -6.4, 3.3, -8.3,
                                2.7, -9.5, 0.2, -8.8, 4.1, -9.7, 1.6, -9.3, 9.9, -3.7, 5.1, -0.5, 8.2, -0.9]]> : !row
  %small = net.constant dense<[[0.27, -0.18, 0.28, -0.18, 0.28, -0.45, 0.9, -0.45, 0.23, -0.53, 0.6, -0.28, 0.74, -0.71,
                                0.35, -0.26, 0.62, -0.49, 0.77, -0.57, 0.24, -0.7, 0.93, -0.69, 0.99, -0.59, 0.57, -0.49]]> : !row
  %0 = net.matmul "loud" %x, %large transposed : (!image, !row) -> !sums
  %1 = net.matmul "quiet" %x, %small transposed : (!image, !row) -> !sums
  %2 = net.add %0, %1 : (!sums, !sums) -> !sums
  return %2 : !sums
}
