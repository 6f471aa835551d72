// RUN: split-file %s %t
// RUN: quant-opt %t/norms.mlir --legalize-for-target=target=tosa | FileCheck %s --check-prefix=NORMS
// RUN: quant-opt %t/norms.mlir --configure=target=tosa | FileCheck %s --check-prefix=NORMS
// RUN: quant-opt %t/norms.mlir --legalize-for-target | FileCheck %s --check-prefix=KEPT-NORMS
// RUN: quant-opt %t/clamp.mlir --legalize-for-target=target=%t/npu.yaml | FileCheck %s --check-prefix=CLAMP
// RUN: quant-opt %t/clamp.mlir --legalize-for-target | FileCheck %s --check-prefix=KEPT-CLAMP
// RUN: quant-opt %t/attention.mlir --legalize-for-target=target=openvino -o %t/once.mlir
// RUN: FileCheck %s --check-prefix=ATTENTION < %t/once.mlir
// RUN: quant-opt %t/once.mlir --legalize-for-target=target=openvino | diff - %t/once.mlir
// RUN: quant-opt %t/attention.mlir --legalize-for-target | FileCheck %s --check-prefix=KEPT-ATTENTION
// RUN: quant-opt %t/attention.mlir --legalize-for-target="target=openvino weight_only" | FileCheck %s --check-prefix=KEPT-ATTENTION
// RUN: quant-opt %t/attention.mlir --legalize-for-target=target=tosa | FileCheck %s --check-prefix=KEPT-ATTENTION
// RUN: quant-opt %t/blocks.mlir --legalize-for-target=target=openvino | FileCheck %s --check-prefix=BLOCKS
// RUN: quant-opt %t/blocks.mlir --legalize-for-target | FileCheck %s --check-prefix=KEPT-BLOCKS

// RUN: not quant-opt %t/clamp.mlir --configure --legalize-for-target=target=tosa 2>&1 | FileCheck %s --check-prefix=LATE
// RUN: not quant-opt %t/clamp.mlir --legalize-for-target=mode=Max 2>&1 | FileCheck %s --check-prefix=KEY
// RUN: not quant-opt %t/clamp.mlir --legalize-for-target=target=toza 2>&1 | FileCheck %s --check-prefix=TARGET
// LATE:   error: --configure has legalized the network already; give the options to it
// KEY:    'mode' acts before this pass; give it to --configure
// TARGET: error: {{.*}}did you mean 'tosa'

//--- norms.mlir
// NORMS-DAG: %[[FACTORS:.*]] = net.constant dense<{{.*}}2.0{{.*}}3.0{{.*}} : tensor<2x1x1x1xf32>
// NORMS-DAG: %[[TERMS:.*]] = net.constant dense<[0.000000e+00, -2.000000e+00]> : tensor<2xf32>
// NORMS:     net.conv "image" %arg0, %[[FACTORS]], %[[TERMS]] groups 2
// NORMS:     %[[PRODUCT:.*]] = net.mul "mul" %arg1
// NORMS:     net.add "row" %[[PRODUCT]]
// NORMS:     net.batch_norm "elsewhere"
// KEPT-NORMS-COUNT-3: net.batch_norm
!i = tensor<1x2x3x3xf32>
!t = tensor<1x2xf32>
!p = tensor<2xf32>
func.func @main(%x: !i, %y: !t) -> (!i, !t, !t) {
  %scale = net.constant dense<[2.0, 3.0]> : !p
  %mean = net.constant dense<[0.5, 1.0]> : !p
  %one = net.constant dense<1.0> : !p
  %0 = net.batch_norm "image" %x, %scale, %one, %mean, %one {epsilon = 0.0 : f32} : (!i, !p, !p, !p, !p) -> !i
  %1 = net.batch_norm "row" %y, %scale, %one, %mean, %one : (!t, !p, !p, !p, !p) -> !t
  %2 = net.batch_norm "elsewhere" %y, %scale, %one, %mean, %one {net.backend = "cpu"} : (!t, !p, !p, !p, !p) -> !t
  return %0, %1, %2 : !i, !t, !t
}

//--- npu.yaml
base: tosa
fusions: {clamp: false}

//--- clamp.mlir
// CLAMP:      %[[SUM:.*]] = net.add "sum" %arg0, %arg0 :
// CLAMP-NEXT: %[[CLAMPED:.*]] = net.clamp "sum.clamp" %[[SUM]] to [0.0, 6.0]
// CLAMP-NEXT: return %[[CLAMPED]]
// KEPT-CLAMP: net.add "sum" %arg0, %arg0 clamp [0.0, 6.0]
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = net.add "sum" %x, %x clamp [0.0, 6.0] : tensor<2xf32>
  return %0 : tensor<2xf32>
}

//--- attention.mlir
// ATTENTION:      %[[P:.*]] = net.softmax "long.softmax"
// ATTENTION-NEXT: %[[PEAKS:.*]] = net.reduce "long.peaks" %[[P]] max
// ATTENTION-NEXT: %[[STRETCHED:.*]] = net.div "long.stretched" %[[P]], %[[PEAKS]]
// ATTENTION-NEXT: %[[PRODUCT:.*]] = net.matmul "long" %[[STRETCHED]], %arg1
// ATTENTION-NEXT: %[[SUMS:.*]] = net.reduce "long.sums" %[[STRETCHED]] sum
// ATTENTION-NEXT: net.div "long.normalized" %[[PRODUCT]], %[[SUMS]]
// ATTENTION-NEXT: %[[SHORT:.*]] = net.softmax
// ATTENTION-NEXT: net.matmul "short" %[[SHORT]]
// KEPT-ATTENTION-NOT: net.div
// KEPT-ATTENTION:     return
func.func @main(%a: tensor<4x512xf32>, %v: tensor<512x2xf32>, %b: tensor<4x511xf32>, %u: tensor<511x2xf32>)
    -> (tensor<4x2xf32>, tensor<4x2xf32>) {
  %0 = net.softmax "long.softmax" %a axis 1 : tensor<4x512xf32>
  %1 = net.matmul "long" %0, %v : (tensor<4x512xf32>, tensor<512x2xf32>) -> tensor<4x2xf32>
  %2 = net.softmax %b axis 1 : tensor<4x511xf32>
  %3 = net.matmul "short" %2, %u : (tensor<4x511xf32>, tensor<511x2xf32>) -> tensor<4x2xf32>
  return %1, %3 : tensor<4x2xf32>, tensor<4x2xf32>
}

//--- blocks.mlir
// The byte 0xA7 holds 7 and 10, and the zero point is 8.
// BLOCKS:      %[[WEIGHTS:.*]] = net.constant dense<{{\[\[}}-5.000000e-01, 1.000000e+00]]> : tensor<1x2xf32>
// BLOCKS-NEXT: net.matmul "layer" %arg0, %[[WEIGHTS]]
// KEPT-BLOCKS: net.decode
func.func @main(%x: tensor<3x2xf32>) -> tensor<3x1xf32> {
  %steps = net.constant dense<0xA7> : tensor<1x1x1xui8>
  %scales = net.constant dense<0.5> : tensor<1x1xf32>
  %w = net.decode %steps, %scales <uint4 packed, axis 1 block 2, f32, none> : (tensor<1x1x1xui8>, tensor<1x1xf32>) -> tensor<1x2xf32>
  %0 = net.matmul "layer" %x, %w transposed : (tensor<3x2xf32>, tensor<1x2xf32>) -> tensor<3x1xf32>
  return %0 : tensor<3x1xf32>
}
