// RUN: split-file %s %t
// DEFINE: %{plan} = --calibrate="weight_bits=4 cross_layer=false repair=false check=off" --place-nodes
// DEFINE: %{fit} = sed 's/^module attributes {/&net.fit_weights, /'
// DEFINE: %{integers} = quant-opt --quantize | grep -o 'dense<.*x4xi8>'

// The fitter follows samples into and out of a subgraph, and so gives its
// layers the weights that they get in a flat network.
// RUN: quant-opt %t/flat.mlir %{plan} | %{fit} | %{integers} > %t/flat
// RUN: quant-opt %t/nested.mlir %{plan} | %{fit} | %{integers} > %t/nested
// RUN: diff %t/flat %t/nested

// Those are not the weights that rounding alone gives.
// RUN: quant-opt %t/nested.mlir %{plan} | %{integers} > %t/rounded
// RUN: not diff %t/nested %t/rounded

//--- flat.mlir
func.func @main(%x: tensor<64x2xf32>) -> tensor<64x4xf32> {
  %v = net.constant dense<[[1.29, 1.45, 0.07, -0.76], [-1.09, 0.03, -1.02, -1.44]]> : tensor<2x4xf32>
  %h = net.matmul "first" %x, %v clamp [0.0, inf] : (tensor<64x2xf32>, tensor<2x4xf32>) -> tensor<64x4xf32>
  %w = net.constant dense<[[0.2, 0.13, 0.55, -0.91], [0.01, -0.06, -1.51, 0.54], [0.32, 2.39, 0.2, -0.14], [1.23, 0.2, 0.91, -0.37]]> : tensor<4x4xf32>
  %y = net.matmul "second" %h, %w : (tensor<64x4xf32>, tensor<4x4xf32>) -> tensor<64x4xf32>
  return %y : tensor<64x4xf32>
}

//--- nested.mlir
func.func @main(%x: tensor<64x2xf32>) -> tensor<64x4xf32> {
  %h = net.subgraph "part" (%x) : (tensor<64x2xf32>) -> tensor<64x4xf32> {
  ^bb0(%a: tensor<64x2xf32>):
    %v = net.constant dense<[[1.29, 1.45, 0.07, -0.76], [-1.09, 0.03, -1.02, -1.44]]> : tensor<2x4xf32>
    %b = net.matmul "first" %a, %v clamp [0.0, inf] : (tensor<64x2xf32>, tensor<2x4xf32>) -> tensor<64x4xf32>
    net.yield %b : tensor<64x4xf32>
  }
  %w = net.constant dense<[[0.2, 0.13, 0.55, -0.91], [0.01, -0.06, -1.51, 0.54], [0.32, 2.39, 0.2, -0.14], [1.23, 0.2, 0.91, -0.37]]> : tensor<4x4xf32>
  %y = net.matmul "second" %h, %w : (tensor<64x4xf32>, tensor<4x4xf32>) -> tensor<64x4xf32>
  return %y : tensor<64x4xf32>
}
