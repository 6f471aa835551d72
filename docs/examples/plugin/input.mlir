!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t {net.name = "x"}) -> !t {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %0 = net.matmul "first" %x, %w : (!t, !w) -> !t
  %1 = acme.mirror %0 : (!t) -> !t
  %2 = net.matmul "second" %1, %w : (!t, !w) -> !t
  %3 = acme.square %2 : (!t) -> !t
  %4 = net.matmul "third" %3, %w : (!t, !w) -> !t
  return %4 : !t
}
