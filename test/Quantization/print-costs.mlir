// RUN: split-file %s %t
// RUN: quant-opt %t/net.mlir --configure="summary target=%t/chip.yaml" --quantize --print-costs -o /dev/null 2>%t/said | FileCheck %s
// RUN: FileCheck %s --check-prefix=SAID < %t/said
// RUN: quant-opt %t/net.mlir --configure=summary --quantize 2>&1 | FileCheck %s --check-prefix=SLOW
// RUN: sed 's/measured: true, //' %t/chip.yaml > %t/guess.yaml
// RUN: quant-opt %t/net.mlir --configure="summary target=%t/guess.yaml" --quantize 2>&1 | FileCheck %s --check-prefix=GUESS

// RUN: not quant-opt %t/net.mlir --print-costs 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not quant-opt %t/net.mlir --configure=target=tosa --quantize --print-costs 2>&1 | FileCheck %s --check-prefix=FREE
// RUN: sed s/quantize:/quantise:/ %t/chip.yaml > %t/typo.yaml
// RUN: not quant-opt %t/net.mlir --configure=target=%t/typo.yaml 2>&1 | FileCheck %s --check-prefix=TYPO

// CHECK:      x (quantize): 12.0 us for node=1 quantize=12
// CHECK-NEXT: dense (matmul): 24.0 us for node=1 integer_matmul=24 integer_result=6 weight_byte=8
// CHECK-NEXT: total: 36.0 us
// CHECK-NEXT: total in float: 72.0 us for node=1 float_matmul=24 weight_byte=32

// SAID:  remark: the expected speed is 2.00 times that of float, with cpu=vnni{{$}}
// GUESS: with cpu=vnni, whose costs are unmeasured
// SLOW:  with cpu=vnni; so expect it to be slower than float, and set 'goal.speed'

// EARLY: error: --print-costs needs the quantized form
// FREE:  error: target 'tosa' has no 'costs'
// TYPO:  error: {{.*}}quantise

//--- chip.yaml
ops: {matmul: {float_result: allowed}}
costs:
  vnni: {measured: true, quantize: 1000, integer_matmul: 1000, float_matmul: 3000}

//--- net.mlir
func.func @main(%x: tensor<3x4xf32> {net.name = "x"}) -> tensor<3x2xf32> {
  %x_ = net.observe %x range [-1.0, 1.0] : tensor<3x4xf32>
  %w = net.constant dense<0.5> : tensor<4x2xf32>
  %y = net.matmul "dense" %x_, %w : (tensor<3x4xf32>, tensor<4x2xf32>) -> tensor<3x2xf32>
  %y_ = net.observe %y range [-2.0, 2.0] : tensor<3x2xf32>
  return %y_ : tensor<3x2xf32>
}
