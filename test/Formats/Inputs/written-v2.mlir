module attributes {net.version = 2 : i64} {
  func.func @main(%arg0: tensor<1x2xf32>) -> tensor<1x2xf32> {
    %0 = net.observe %arg0 range [-1.0, 1.0] : tensor<1x2xf32>
    %1 = net.constant dense<[[1.000000e+00, 0.000000e+00], [0.000000e+00, 6.250000e-02]]> : tensor<2x2xf32>
    %2 = net.matmul "first" %0, %1 : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
    %3 = net.observe %2 range [-1.0, 1.0] axis 1 channels [[-1.0, 1.0], [-0.0625, 0.0625]] : tensor<1x2xf32>
    %4 = net.constant dense<[[1.000000e+00, 1.000000e+00], [1.600000e+01, -1.600000e+01]]> : tensor<2x2xf32>
    %5 = net.matmul "second" %3, %4 : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
    %6 = net.observe %5 range [-2.0, 2.0] : tensor<1x2xf32>
    return %6 : tensor<1x2xf32>
  }
}

