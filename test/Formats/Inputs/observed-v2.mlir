!t = tensor<1x2xf32>
!w = tensor<2x2xf32>
module attributes {net.onnx = {opsets = {ai.onnx = 13}}} {
func.func @main(%x: !t) -> !t {
  %w = net.constant dense<[[1.0, -0.5], [0.25, 2.0]]> : !w
  %0 = net.observe %x range [-1.0, 2.0] : !t
  %1 = net.neg "flip" %0 : !t
  %2 = net.observe %1 range [-2.0, 1.0] : !t
  %3 = net.matmul "dense" %2, %w : (!t, !w) -> !t
  %4 = net.observe %3 range [-4.0, 4.0] : !t
  %5 = net.gelu "act" %4 : !t
  %6 = net.observe %5 range [-0.2, 4.0] : !t
  return %6 : !t
}
}