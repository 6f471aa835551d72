// RUN: quant-opt %s --spell-for-runtime | FileCheck %s
// RUN: quant-opt %s --spell-for-runtime=default-target=openvino --spell-for-runtime | FileCheck %s
// RUN: quant-opt %s --spell-for-runtime=default-target=tensorrt | not grep net.cast

// A model that is only converted keeps its spelling.
// RUN: sed 's/attributes {net.stage = "quantized"}//' %s | quant-opt --spell-for-runtime | not grep net.cast

// RUN: quant-run %s | FileCheck %s --check-prefix=VALUES
// RUN: quant-opt %s --spell-for-runtime | quant-run - | FileCheck %s --check-prefix=VALUES
// VALUES: output0: 2x2 float32 [-15, 18, 0.5, 1]
// VALUES: output1: 2x2 float32 [-10, 12, 2, 4]
// VALUES: output2: 2x2 float32 [-24, 9, 0, 0.5]

!data = tensor<3x2xi8>
!table = tensor<3x2xf32>
!ids = tensor<2xi64>
!rows = tensor<2x2xf32>
module attributes {net.stage = "quantized"} {
  func.func @main() -> (!rows, !rows, !rows) {
    %ids = net.constant dense<[-1, 0]> : !ids
    %data = net.constant dense<[[1, 2], [3, 4], [-5, 6]]> : !data

    // CHECK:      %[[ROWS:.*]] = net.gather "words" {{.*}} -> tensor<2x2xi8>
    // CHECK:      %[[SCALES:.*]] = net.gather "words.scales" {{.*}} -> tensor<2x1xf32>
    // CHECK-NEXT: %[[STEPS:.*]] = net.cast "words.steps" %[[ROWS]]
    // CHECK-NEXT: %[[WORDS:.*]] = net.mul "words.scaled" %[[STEPS]], %[[SCALES]]
    %scales = net.constant dense<[0.5, 1.0, 3.0]> : tensor<3xf32>
    %0 = net.decode %data, %scales <int8, axis 0, f32, none> : (!data, tensor<3xf32>) -> !table
    %words = net.gather "words" %0, %ids axis 0 : (!table, !ids) -> !rows

    // CHECK:     net.gather "whole" {{.*}} -> tensor<2x2xi8>
    // CHECK-NOT: net.gather
    // CHECK:     %[[WHOLE:.*]] = net.mul "whole.scaled"
    %scale = net.constant dense<2.0> : tensor<f32>
    %1 = net.decode %data, %scale <int8, tensor, f32, none> : (!data, tensor<f32>) -> !table
    %whole = net.gather "whole" %1, %ids axis 0 : (!table, !ids) -> !rows

    // A product cannot apply zero points.
    // CHECK:      %[[TABLE:.*]] = net.decode
    // CHECK-NEXT: %[[AFFINE:.*]] = net.gather "affine" %[[TABLE]]
    // CHECK-NEXT: return %[[WORDS]], %[[WHOLE]], %[[AFFINE]]
    %zeros = net.constant dense<[1, 2, 3]> : tensor<3xi8>
    %2 = net.decode %data, %scales, %zeros <int8, axis 0, f32, zero_point> : (!data, tensor<3xf32>, tensor<3xi8>) -> !table
    %affine = net.gather "affine" %2, %ids axis 0 : (!table, !ids) -> !rows
    return %words, %whole, %affine : !rows, !rows, !rows
  }
}
