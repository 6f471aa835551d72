!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
func.func @main(%x: !t {net.name = "x"}) -> !t {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %0 = net.observe %x range [0.0, 255.0] : !t
  %1 = net.matmul "first" %0, %w : (!t, !w) -> !t
  %2 = net.observe %1 range [-64.0, 63.5] : !t
  %3 = net.matmul "second" %2, %w : (!t, !w) -> !t
  %4 = net.observe %3 range [-32.0, 32.0] : !t
  %5 = net.hard_swish "swish" %4 : !t
  %6 = net.observe %5 range [-0.375, 32.0] : !t
  return %6 : !t
}
