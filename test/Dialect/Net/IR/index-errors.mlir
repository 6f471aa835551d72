// RUN: quant-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<3xf32>) {
  %k = net.constant dense<4> : tensor<1xi64>
  // expected-error @+1 {{cannot pick 4 of 3 elements}}
  %0 = net.top_k %x, %k axis 0 : (tensor<3xf32>, tensor<1xi64>) -> tensor<4xi64>
  return
}

// -----
func.func @f(%x: tensor<3xf32>, %i: tensor<4x2xi64>) {
  // expected-error @+1 {{indices of shape 4x2 do not go with an input of shape 3}}
  %0 = net.gather_nd %x, %i : (tensor<3xf32>, tensor<4x2xi64>) -> tensor<4xf32>
  return
}

// -----
func.func @f(%x: tensor<3xf32>, %i: tensor<2xi64>) {
  // expected-error @+1 {{the updates need shape 2, not 3}}
  %0 = net.scatter_elements %x, %i, %x axis 0 : (tensor<3xf32>, tensor<2xi64>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----
func.func @f(%x: tensor<1x1x2xf32>) {
  // expected-error @+1 {{'weights' needs shape 1x6x2, not 1x1x2}}
  %0:2 = net.recurrent gru forward %x, %x, %x {activations = ["Sigmoid", "Tanh"]}
      : (tensor<1x1x2xf32>, tensor<1x1x2xf32>, tensor<1x1x2xf32>) -> (tensor<1x1x1x2xf32>, tensor<1x1x2xf32>)
  return
}

// -----
func.func @f(%n: tensor<i64>, %go: tensor<i1>) {
  // expected-error @+1 {{cannot carry more values than it has inputs and results}}
  net.loop %n, %go () carried 1 : (tensor<i64>, tensor<i1>) -> () {
  ^bb0(%trip: tensor<i64>, %again: tensor<i1>):
    net.yield %again : tensor<i1>
  }
  return
}
