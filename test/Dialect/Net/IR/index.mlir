// RUN: quant-opt %s | quant-opt | FileCheck %s
// RUN: quant-run %s | FileCheck %s --check-prefix=RESULT

!v = tensor<4xf32>
!i = tensor<2xi64>
func.func @main() -> (!v, !v, !v, tensor<1xi64>, tensor<2xf32>, !v, tensor<2xf32>, tensor<1x?xi64>, tensor<?x3xi64>,
                      tensor<1x1x1xf32>, tensor<1x1x1xf32>, tensor<8xf32>, tensor<f32>) {
  %zero = net.constant dense<0.0> : tensor<f32>
  %one = net.constant dense<1.0> : tensor<f32>
  %four = net.constant dense<4.0> : tensor<f32>
  %x = net.range %zero, %four, %one : (tensor<f32>, tensor<f32>, tensor<f32>) -> !v
  // CHECK: net.compare %{{.*}} lt %
  %small = net.compare %x lt %one : (!v, tensor<f32>) -> tensor<4xi1>
  // RESULT: [4, 1, 2, 3]
  %a = net.select %small, %four, %x : (tensor<4xi1>, tensor<f32>, !v) -> !v
  // RESULT: [6, 5, 3, 0]
  %b = net.cum_sum %a axis 0 exclusive reverse : !v
  %sine = net.sin %x : !v
  %cosine = net.cos %x : !v
  %sign = net.sign %cosine : !v
  %soft = net.softsign %sine : !v
  %round = net.round %soft : !v
  %rem = net.rem %sign, %a : !v
  %mod = net.mod %rem, %a : !v
  // RESULT: [1, 0, 1, 2]
  %c = net.add %mod, %round : !v
  // RESULT: [1]
  %d = net.arg_max %a axis 0 smallest : !v -> tensor<1xi64>
  %two = net.constant dense<2> : tensor<1xi64>
  %top = net.top_k %a, %two axis 0 : (!v, tensor<1xi64>) -> !i
  // RESULT: [4, 3]
  %e = net.gather_elements %a, %top axis 0 : (!v, !i) -> tensor<2xf32>
  %tuples = net.unsqueeze %top axes [1] : !i -> tensor<2x1xi64>
  %once = net.scatter_elements %x, %top, %e axis 0 : (!v, !i, tensor<2xf32>) -> !v
  // RESULT: [8, 1, 2, 6]
  %f = net.scatter_nd %once, %tuples, %e reduction sum : (!v, tensor<2x1xi64>, tensor<2xf32>) -> !v
  // RESULT: [8, 6]
  %g = net.gather_nd %f, %tuples : (!v, tensor<2x1xi64>) -> tensor<2xf32>
  // RESULT: 1x3 int64 [1, 2, 3]
  %h = net.non_zero %x : !v -> tensor<1x?xi64>

  %boxes = net.constant dense<[[[0.0, 0.0, 2.0, 2.0], [0.0, 0.0, 2.0, 1.9]]]> : tensor<1x2x4xf32>
  %scores = net.constant dense<[[[0.5, 0.9]]]> : tensor<1x1x2xf32>
  // RESULT: 1x3 int64 [0, 0, 1]
  %k = net.non_max_suppression %boxes, %scores, %two, %zero, %zero
      : (tensor<1x2x4xf32>, tensor<1x1x2xf32>, tensor<1xi64>, tensor<f32>, tensor<f32>) -> tensor<?x3xi64>
  %middle = net.constant dense<0.0> : tensor<1x1x1xf32>
  // RESULT: [0.7]
  %l = net.grid_sample %scores, %middle linear edge : (tensor<1x1x2xf32>, tensor<1x1x1xf32>) -> tensor<1x1x1xf32>
  // CHECK: net.recurrent "cell" rnn forward {{.*}} hidden %
  // RESULT: [0.98]
  %m:2 = net.recurrent "cell" rnn forward %l, %l, %l hidden %l {activations = ["Relu"]}
      : (tensor<1x1x1xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>)
      -> (tensor<1x1x1x1xf32>, tensor<1x1x1xf32>)
  // RESULT: [0, 1, 2, 3, 0, 1, 2, 3]
  %n = net.tile %x, %two : (!v, tensor<1xi64>) -> tensor<8xf32>

  %true = net.constant dense<true> : tensor<i1>
  // CHECK: net.loop
  // RESULT: [256]
  %o = net.loop %two, %true (%four) carried 1 : (tensor<1xi64>, tensor<i1>, tensor<f32>) -> tensor<f32> {
  ^bb0(%trip: tensor<i64>, %go: tensor<i1>, %value: tensor<f32>):
    %next = net.if %go (%value) : (tensor<i1>, tensor<f32>) -> tensor<f32> {
    ^bb0(%in: tensor<f32>):
      %square = net.mul %in, %in : tensor<f32>
      net.yield %square : tensor<f32>
    } else {
    ^bb0(%in: tensor<f32>):
      net.yield %in : tensor<f32>
    }
    net.yield %go, %next : tensor<i1>, tensor<f32>
  }
  return %a, %b, %c, %d, %e, %f, %g, %h, %k, %l, %m#1, %n, %o
      : !v, !v, !v, tensor<1xi64>, tensor<2xf32>, !v, tensor<2xf32>, tensor<1x?xi64>, tensor<?x3xi64>,
        tensor<1x1x1xf32>, tensor<1x1x1xf32>, tensor<8xf32>, tensor<f32>
}
