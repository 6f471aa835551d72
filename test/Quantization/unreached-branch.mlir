// RUN: quant-opt %s --calibrate -o %t.mlir
// RUN: quant-opt %t.mlir --quantize | FileCheck %s
// RUN: quant-opt %t.mlir --place-nodes | quant-opt --quantize | FileCheck %s
// RUN: quant-opt %t.mlir --print-quantization-plan -o /dev/null | FileCheck %s --check-prefix=PLAN

// PLAN: unreached (matmul) runs in float: no calibration sample reached it, so only the weights are quantized
// PLAN: reached (matmul) runs on integers

// A layer that no sample reaches reads floats, and the quantized weights of its twin.
// CHECK: !weights = !quant.uniform<i8<-127:127>:f32:1, {[[SCALE:0.00847443]]
// CHECK: %[[S:.*]] = net.constant dense<[[SCALE]]{{.*}} : tensor<16xf32>
// CHECK: %[[W:.*]] = net.decode %{{.*}}, %[[S]] <int8_narrow, axis 1, f32, none>
// CHECK: net.matmul "unreached" %{{.*}}, %[[W]] {{.*}}: (tensor<1x16xf32>,
// CHECK: net.matmul "reached" {{.*}} : (tensor<1x16x!quant.uniform<u8{{.*}}>, tensor<16x16x!weights>) ->

!t = tensor<1x16xf32>
!w = tensor<16x16xf32>
func.func @main(%x: !t, %z: tensor<1xf32>) -> !t {
  %far = net.constant dense<1.0e9> : tensor<1xf32>
  %never = net.compare %far lt %z : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xi1>
  %y = net.if %never (%x) : (tensor<1xi1>, !t) -> !t {
  ^bb0(%in: !t):
    %w = net.constant dense<0.5> : !w
    %out = net.matmul "unreached" %in, %w : (!t, !w) -> !t
    net.yield %out : !t
  } else {
  ^bb0(%in: !t):
    %w = net.constant dense<0.5> : !w
    %out = net.matmul "reached" %in, %w : (!t, !w) -> !t
    net.yield %out : !t
  }
  return %y : !t
}
