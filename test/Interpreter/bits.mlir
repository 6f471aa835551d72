// RUN: quant-run %s | FileCheck %s

// CHECK:      [-2, 1, 0, 2]
// CHECK-NEXT: [-1, 2, 0, 2]
// CHECK-NEXT: [0, 29, 32, 28]
!t = tensor<4xi32>
func.func @main() -> (!t, !t, !t) {
  %x = net.constant dense<[-6, 6, 0, 9]> : !t
  %two = net.constant dense<2> : !t
  %0 = net.bitwise %x shift_right %two : !t
  %1 = net.bitwise %x round_right %two : !t
  %2 = net.leading_zeros %x : !t
  return %0, %1, %2 : !t, !t, !t
}
