// RUN: quant-opt %s --configure=activations.dynamic=true --place-nodes -o %t.mlir
// RUN: FileCheck %s --check-prefix=PLAN < %t.mlir
// RUN: quant-opt %t.mlir --quantize | FileCheck %s --implicit-check-not=net.quantize
// RUN: quant-opt %s --configure="activations.dynamic=true explain_float" --quantize 2>&1 | FileCheck %s --check-prefix=SAID

// RUN: not quant-opt %s --configure="activations.dynamic=true target=openvino" 2>&1 | FileCheck %s --check-prefix=LACK
// RUN: not quant-opt %s --configure="activations.dynamic=true activation_bits=16" 2>&1 | FileCheck %s --check-prefix=CLASH
// RUN: sed 's/"c" %%x, %%k/& {net.dynamic}/' %s | not quant-opt 2>&1 | FileCheck %s --check-prefix=MISPLACED

// SAID: 'c' {{.*}}only a product with a constant matrix gains from dynamic activations

// PLAN: net.conv "c" {{.*}}#net.placement<weight_only
// PLAN: net.matmul "y" {{.*}}#net.placement<dynamic

// CHECK:      %[[K:.*]] = net.decode {{.*}} <int8_narrow, axis 0, f32, none>
// CHECK-NEXT: %[[C:.*]] = net.conv "c" %arg0, %[[K]]
// CHECK:      %[[W:.*]] = net.decode {{.*}} <int8_narrow, axis 1, f32, none>
// CHECK-NEXT: %[[R:.*]] = net.round_dynamic %[[C]] : tensor<1x1x2xf32>
// CHECK-NEXT: net.matmul "y" %[[R]], %[[W]] {{.*}} -> tensor<1x1x2xf32>

// LACK:      error: {{.*}}target 'openvino' has no dynamic activations
// CLASH:     error: {{.*}}'activations.dynamic' contradicts 'activations.bits'
// MISPLACED: error: "net.dynamic" needs a matmul or a recurrent layer

!row = tensor<1x1x2xf32>
func.func @main(%x: !row) -> !row {
  %k = net.constant dense<2.0> : tensor<1x1x1xf32>
  %c = net.conv "c" %x, %k : (!row, tensor<1x1x1xf32>) -> !row
  %w = net.constant dense<[[1.0, 0.5], [-0.5, 0.25]]> : tensor<2x2xf32>
  %y = net.matmul "y" %c, %w : (!row, tensor<2x2xf32>) -> !row
  return %y : !row
}
