// RUN: quant-opt %s --legalize-for-target=target=qnn | FileCheck %s --check-prefix=QNN
// RUN: quant-opt %s --legalize-for-target=target=ethos-u55 | FileCheck %s --check-prefix=U55
// RUN: quant-opt %s --legalize-for-target=target=tosa | FileCheck %s --check-prefix=TOSA

// The U55 lacks such a stride, and QNN lacks tables.
// QNN:  net.conv_transpose "up"
// QNN:  net.sigmoid "act.sigmoid"
// QNN:  net.mul "act"
// U55:  net.pad "up.pad"
// U55:  net.constant dense<{{.*}}3.0{{.*}}, 2.0{{.*}}, 1.0
// U55:  net.conv "up" {{.*}} pads [2, 0]
// U55:  net.silu "act"
// TOSA: net.conv_transpose "up"
// TOSA: net.silu "act"
func.func @main(%x: tensor<1x1x2xf32>) -> tensor<1x1x6xf32> {
  %w = net.constant dense<[[[1.0, 2.0, 3.0]]]> : tensor<1x1x3xf32>
  %0 = net.conv_transpose "up" %x, %w strides [3] : (tensor<1x1x2xf32>, tensor<1x1x3xf32>) -> tensor<1x1x6xf32>
  %1 = net.silu "act" %0 : tensor<1x1x6xf32>
  return %1 : tensor<1x1x6xf32>
}
