// RUN: split-file %s %t
// RUN: quant-opt %t/tails.mlir --trim-flat-tails -o %t/trimmed.mlir
// RUN: FileCheck %s < %t/trimmed.mlir
// RUN: quant-opt %t/trimmed.mlir --trim-flat-tails | diff - %t/trimmed.mlir
// RUN: quant-opt %t/tails.mlir --configure=refine.flat_tails=false --trim-flat-tails | FileCheck %s --check-prefix=OFF
// RUN: quant-opt %t/uncalibrated.mlir --trim-flat-tails --verify-diagnostics
// RUN: quant-opt %t/configured.mlir --configure --trim-flat-tails --verify-diagnostics

// OFF-COUNT-6: range [-32.0, 32.0]

//--- tails.mlir
!t = tensor<2xf32>
func.func @main(%x: !t) -> (!t, !t, !t, !t, !t, !t, !t) {
  // An input keeps its range.
  // CHECK: net.observe %arg0 range [-32.0, 32.0]
  %in = net.observe %x range [-32.0, 32.0] : !t
  %a = net.neg "one-tail" %in : !t

  // CHECK:      "one-tail"
  // CHECK-NEXT: range [-3.25, 32.0]
  %0 = net.observe %a range [-32.0, 32.0] : !t
  %1 = net.hard_swish %0 : !t

  // CHECK:      "two-tails"
  // CHECK-NEXT: range [-2.75, 2.75]
  %b = net.neg "two-tails" %in : !t
  %2 = net.observe %b range [-32.0, 32.0] : !t
  %3 = net.hard_sigmoid %2 : !t

  // What either reader tells apart stays.
  // CHECK:      "two-readers"
  // CHECK-NEXT: range [-2.75, 6.25]
  %c = net.neg "two-readers" %in : !t
  %4 = net.observe %c range [-32.0, 32.0] : !t
  %5 = net.hard_sigmoid %4 : !t
  %6 = net.clamp %4 to [0.0, 6.0] : !t

  // CHECK:      "returned"
  // CHECK-NEXT: range [-32.0, 32.0]
  %d = net.neg "returned" %in : !t
  %7 = net.observe %d range [-32.0, 32.0] : !t
  %8 = net.hard_sigmoid %7 : !t

  // CHECK:      "never-flat"
  // CHECK-NEXT: range [-32.0, 32.0]
  %e = net.neg "never-flat" %in : !t
  %9 = net.observe %e range [-32.0, 32.0] : !t
  %10 = net.leaky_relu %9 : !t
  return %1, %3, %5, %6, %7, %8, %10 : !t, !t, !t, !t, !t, !t, !t
}

//--- configured.mlir
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{there are no statistics for 'input0'; run --calibrate first}}
  %0 = net.matmul %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

//--- uncalibrated.mlir
// expected-error @+1 {{the network has no statistics; run --calibrate first}}
module {
  func.func @main() { return }
}
