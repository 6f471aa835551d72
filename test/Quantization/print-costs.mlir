// RUN: split-file %s %t
// RUN: quant-opt %t/net.mlir --configure="summary target=%t/chip.yaml" --quantize --print-costs -o /dev/null 2>%t/said | FileCheck %s
// RUN: FileCheck %s --check-prefix=SAID < %t/said
// RUN: quant-opt %t/net.mlir --configure=summary --quantize 2>&1 | FileCheck %s --check-prefix=SLOW
// RUN: sed 's/measured: true, //' %t/chip.yaml > %t/guess.yaml
// RUN: quant-opt %t/net.mlir --configure="summary target=%t/guess.yaml" --quantize 2>&1 | FileCheck %s --check-prefix=GUESS
// RUN: quant-opt %t/net.mlir --configure="summary cpu=arm" --quantize 2>&1 | FileCheck %s --check-prefix=ARM

// A file that prices only a broader kind of work prices its parts too, also over those of its base.
// RUN: quant-opt %t/gate.mlir --configure="weight_only target=%t/broad.yaml" --quantize --print-costs -o /dev/null | FileCheck %s --check-prefix=BROAD
// RUN: sed 's/function:/sigmoid: 2000, function:/' %t/broad.yaml > %t/narrow.yaml
// RUN: quant-opt %t/gate.mlir --configure="weight_only target=%t/narrow.yaml" --quantize --print-costs -o /dev/null | FileCheck %s --check-prefix=NARROW

// An open extent counts as 1, although no window fits into that.
// RUN: quant-opt %t/open.mlir --configure=weight_only --quantize --print-costs -o /dev/null | FileCheck %s --check-prefix=OPEN

// RUN: not quant-opt %t/net.mlir --print-costs 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not quant-opt %t/net.mlir --configure=target=tosa --quantize --print-costs 2>&1 | FileCheck %s --check-prefix=FREE
// RUN: sed s/quantize:/quantise:/ %t/chip.yaml > %t/typo.yaml
// RUN: not quant-opt %t/net.mlir --configure=target=%t/typo.yaml 2>&1 | FileCheck %s --check-prefix=TYPO

// CHECK:      x (quantize): 12.0 us for node=1 quantize=12
// CHECK-NEXT: dense (matmul): 192.0 us for call=1 node=2 integer_matmul=192 integer_result=6 weight_byte=8
// CHECK-NEXT: total: 204.0 us
// CHECK-NEXT: total in float: 576.0 us for call=1 node=2 float_matmul=192 weight_byte=32

// SAID:  remark: the expected speed is 2.82 times that of float, with cpu=vnni{{$}}
// GUESS: with cpu=vnni, whose costs are unmeasured
// ARM:   with cpu=arm, whose costs are unmeasured
// SLOW:  with cpu=vnni; so expect it to be slower than float, and set 'goal.speed'

// BROAD:  gate (sigmoid): 4.0 us
// NARROW: gate (sigmoid): 8.0 us
// OPEN:   total: {{.*}} float_conv=

// EARLY: error: --print-costs needs the quantized form
// FREE:  error: target 'tosa' has no 'costs'
// TYPO:  error: {{.*}}quantise

//--- chip.yaml
ops: {matmul: {float_result: allowed}}
costs:
  vnni: {measured: true, quantize: 1000, integer_matmul: 1000, float_matmul: 3000}

//--- broad.yaml
base: onnxruntime
costs:
  vnni: {call: 0, node: 0, function: 1000}

//--- gate.mlir
func.func @main(%x: tensor<1x4xf32>) -> tensor<1x4xf32> {
  %w = net.constant dense<0.5> : tensor<4x4xf32>
  %y = net.matmul "dense" %x, %w : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<1x4xf32>
  %z = net.sigmoid "gate" %y : tensor<1x4xf32>
  return %z : tensor<1x4xf32>
}

//--- open.mlir
func.func @main(%x: tensor<1x16x?x?xf32>) -> tensor<1x16x?x?xf32> {
  %w = net.constant dense<0.5> : tensor<16x16x3x3xf32>
  %y = net.conv "window" %x, %w : (tensor<1x16x?x?xf32>, tensor<16x16x3x3xf32>) -> tensor<1x16x?x?xf32>
  return %y : tensor<1x16x?x?xf32>
}

//--- net.mlir
func.func @main(%x: tensor<3x4xf32> {net.name = "x"}) -> tensor<3x2xf32> {
  %x_ = net.observe %x range [-1.0, 1.0] : tensor<3x4xf32>
  %w = net.constant dense<0.5> : tensor<4x2xf32>
  %y = net.matmul "dense" %x_, %w : (tensor<3x4xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  %y_ = net.observe %y range [-2.0, 2.0] : tensor<3x2xf32>
  return %y_ : tensor<3x2xf32>
}
