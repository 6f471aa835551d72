// RUN: quant-opt %s --split-input-file --convert-net-to-litert | FileCheck %s

// LiteRT may add in place, and the sine would then read the sum.
// CHECK-LABEL: @serving_default
// CHECK:       %[[VIEW:.*]] = net.composite {{.*}}"RESHAPE"
// CHECK:       %[[COPY:.*]] = net.composite(%[[VIEW]], {{.*}} "SLICE"
// CHECK:       "add"(%[[COPY]], {{.*}} "ADD"
func.func @main(%x: tensor<8xf32>, %y: tensor<2x4xf32>) -> (tensor<2x4xf32>, tensor<8xf32>) {
  %shape = net.constant dense<[2, 4]> : tensor<2xi64>
  %0 = net.mul %x, %x : tensor<8xf32>
  %1 = net.reshape %0, %shape : (tensor<8xf32>, tensor<2xi64>) -> tensor<2x4xf32>
  %2 = net.add %1, %y : tensor<2x4xf32>
  %3 = net.sin %0 : tensor<8xf32>
  return %2, %3 : tensor<2x4xf32>, tensor<8xf32>
}

// -----

// Without a second reader, nothing needs a copy.
// CHECK-LABEL: @serving_default
// CHECK:       %[[VIEW:.*]] = net.composite {{.*}}"RESHAPE"
// CHECK-NEXT:  "add"(%[[VIEW]], {{.*}} "ADD"
func.func @main(%x: tensor<8xf32>, %y: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %shape = net.constant dense<[2, 4]> : tensor<2xi64>
  %0 = net.mul %x, %x : tensor<8xf32>
  %1 = net.reshape %0, %shape : (tensor<8xf32>, tensor<2xi64>) -> tensor<2x4xf32>
  %2 = net.add %1, %y : tensor<2x4xf32>
  return %2 : tensor<2x4xf32>
}
