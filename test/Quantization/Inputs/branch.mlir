!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t {net.name = "x"}) -> (!t, !t) {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %b = net.constant dense<[0.5, -1.0]> : tensor<2xf32>
  %0 = net.matmul "first" %x, %w, %b : (!t, !w, tensor<2xf32>) -> !t
  %1 = net.clamp "relu6" %0 to [0.0, 6.0] : !t
  %2 = net.tanh "tanh" %1 : !t
  %3 = net.add "sum" %1, %2 : !t
  %4 = net.matmul "left" %3, %w : (!t, !w) -> !t
  %5 = net.matmul "right" %3, %w transposed : (!t, !w) -> !t
  %6 = net.sigmoid "tail" %5 : !t
  return %4, %6 : !t, !t
}
