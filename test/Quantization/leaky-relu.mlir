// RUN: quant-opt %s --quantize --lower-to-integer | FileCheck %s
// RUN: quant-opt %s --quantize --lower-to-integer=leaky_relu_uses_udf=false | FileCheck %s --check-prefix=NEVER

// It is a table, unless its node or the pass says no.
// CHECK-NOT: net.table
// CHECK:     net.rescale "first" {{.*}} multipliers
// CHECK:     net.table "second"
// NEVER-NOT: net.table
// NEVER:     net.rescale "second"
!t = tensor<4xf32>
module attributes {net.config = {target = "tosa"}} {
  func.func @main(%x: !t) -> !t {
    %0 = net.observe %x range [-1.0, 1.0] : !t
    %1 = net.leaky_relu "first" %0 {net.config = {leaky_relu_uses_udf = false}} : !t
    %2 = net.observe %1 range [-0.01, 1.0] : !t
    %3 = net.leaky_relu "second" %2 : !t
    %4 = net.observe %3 range [-0.0001, 1.0] : !t
    return %4 : !t
  }
}
