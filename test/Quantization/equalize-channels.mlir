// RUN: split-file %s %t
// RUN: quant-opt %t/uneven.mlir --equalize-channels -o %t/even.mlir
// RUN: FileCheck %s --implicit-check-not=net.mul < %t/even.mlir
// RUN: quant-opt %t/even.mlir --equalize-channels | diff - %t/even.mlir
// RUN: quant-opt %t/through.mlir --equalize-channels | FileCheck %s --implicit-check-not=net.mul

// The channels meet in the middle, and the second weights make up for it.
// CHECK:      net.constant dense<{{\[\[}}2.500000e-01, 0.000000e+00], [0.000000e+00, 2.500000e-01]]>
// CHECK-NEXT: net.matmul "first"
// CHECK-NEXT: net.observe {{.*}} range [-0.25, 0.25]
// CHECK:      net.constant dense<{{\[\[}}4.000000e+00, 4.000000e+00], [4.000000e+00, -4.000000e+00]]>
// CHECK-NEXT: net.matmul "second"

// No factor passes a float function, so an adapter puts it on afterwards.
// RUN: quant-opt %t/blocked.mlir --equalize-channels | FileCheck %s --check-prefix=ADAPTER
// ADAPTER:      net.tanh "tanh"
// ADAPTER:      %[[FACTORS:.*]] = net.constant dense<[2.500000e-01, 4.000000e+00]>
// ADAPTER-NEXT: net.mul "tanh.smooth" %{{.*}}, %[[FACTORS]] {net.adapter}

// It does nothing when it is off, when weights have one scale, without the
// channels' ranges, and where it would need floats that the target lacks.
// RUN: quant-opt %t/uneven.mlir --configure=cross_layer=false --equalize-channels | FileCheck %s --check-prefix=SAME
// RUN: quant-opt %t/uneven.mlir --configure=per_channel=false --equalize-channels | FileCheck %s --check-prefix=SAME
// RUN: quant-opt %t/no-channels.mlir --equalize-channels | FileCheck %s --check-prefix=SAME
// RUN: quant-opt %t/blocked.mlir --configure=target=tosa --equalize-channels | FileCheck %s --check-prefix=SAME
// SAME:     [0.000000e+00, 6.250000e-02]
// SAME-NOT: net.mul
// SAME:     [1.600000e+01, -1.600000e+01]

// The statistics have lost what another configuration would need.
// RUN: not quant-opt %t/even.mlir --configure=weight_bits=4 2>&1 | FileCheck %s --check-prefix=LATE
// RUN: not quant-opt %t/even.mlir --calibrate=threads=1 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: error: --equalize-channels has run already; start from the module before --choose-precision
// RUN: quant-opt %t/uncalibrated.mlir --equalize-channels --verify-diagnostics

//--- uneven.mlir
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %0 = net.observe %x range [-1.0, 1.0] : !t
  %w = net.constant dense<[[1.0, 0.0], [0.0, 0.0625]]> : !w
  %1 = net.matmul "first" %0, %w : (!t, !w) -> !t
  %2 = net.observe %1 range [-1.0, 1.0] axis 1 channels [[-1.0, 1.0], [-0.0625, 0.0625]] : !t
  %v = net.constant dense<[[1.0, 1.0], [16.0, -16.0]]> : !w
  %5 = net.matmul "second" %2, %v : (!t, !w) -> !t
  %6 = net.observe %5 range [-2.0, 2.0] : !t
  return %6 : !t
}

//--- through.mlir
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %0 = net.observe %x range [-1.0, 1.0] : !t
  %w = net.constant dense<[[1.0, 0.0], [0.0, 0.0625]]> : !w
  %1 = net.matmul "first" %0, %w : (!t, !w) -> !t
  %2 = net.observe %1 range [-1.0, 1.0] axis 1 channels [[-1.0, 1.0], [-0.0625, 0.0625]] : !t
  %3 = net.leaky_relu %2 : !t
  %4 = net.observe %3 range [-1.0, 1.0] axis 1 channels [[-1.0, 1.0], [-0.0625, 0.0625]] : !t
  %v = net.constant dense<[[1.0, 1.0], [16.0, -16.0]]> : !w
  %5 = net.matmul "second" %4, %v : (!t, !w) -> !t
  %6 = net.observe %5 range [-2.0, 2.0] : !t
  return %6 : !t
}

//--- blocked.mlir
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %0 = net.observe %x range [-1.0, 1.0] : !t
  %w = net.constant dense<[[1.0, 0.0], [0.0, 0.0625]]> : !w
  %1 = net.matmul "first" %0, %w : (!t, !w) -> !t
  %2 = net.observe %1 range [-1.0, 1.0] axis 1 channels [[-1.0, 1.0], [-0.0625, 0.0625]] : !t
  %3 = net.tanh "tanh" %2 : !t
  %4 = net.observe %3 range [-1.0, 1.0] axis 1 channels [[-1.0, 1.0], [-0.0625, 0.0625]] : !t
  %v = net.constant dense<[[1.0, 1.0], [16.0, -16.0]]> : !w
  %5 = net.matmul "second" %4, %v : (!t, !w) -> !t
  %6 = net.observe %5 range [-2.0, 2.0] : !t
  return %6 : !t
}

//--- no-channels.mlir
!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t) -> !t {
  %0 = net.observe %x range [-1.0, 1.0] : !t
  %w = net.constant dense<[[1.0, 0.0], [0.0, 0.0625]]> : !w
  %1 = net.matmul "first" %0, %w : (!t, !w) -> !t
  %2 = net.observe %1 range [-1.0, 1.0] : !t
  %v = net.constant dense<[[1.0, 1.0], [16.0, -16.0]]> : !w
  %5 = net.matmul "second" %2, %v : (!t, !w) -> !t
  %6 = net.observe %5 range [-2.0, 2.0] : !t
  return %6 : !t
}

//--- uncalibrated.mlir
// expected-error @+1 {{the network has no statistics; run --calibrate first}}
module {
  func.func @main() { return }
}
