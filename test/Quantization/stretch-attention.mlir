// RUN: split-file %s %t
// RUN: quant-opt %t/long.mlir --configure=target=openvino --stretch-attention -o %t/stretched.mlir
// RUN: FileCheck %s < %t/stretched.mlir
// RUN: quant-opt %t/stretched.mlir --quantize | FileCheck %s --check-prefix=SCALE

// Short rows, a product in float and a target without floats stay as they are.
// RUN: sed 's/0.002/0.02/' %t/long.mlir | quant-opt --configure=target=openvino --stretch-attention | FileCheck %s --check-prefix=SAME
// RUN: quant-opt %t/long.mlir --configure="target=openvino float_node_list=y" --stretch-attention | FileCheck %s --check-prefix=SAME
// RUN: quant-opt %t/long.mlir --configure=target=tosa --stretch-attention | FileCheck %s --check-prefix=SAME

// ONNX Runtime is faster with the product in float.
// RUN: quant-opt %t/long.mlir --configure=explain_float --quantize 2>&1 | FileCheck %s --check-prefix=FLOAT

// RUN: grep -v net.observe %t/long.mlir | sed 's/%%\([a-z]\)_/%%\1/g' | not quant-opt --stretch-attention 2>&1 | FileCheck %s --check-prefix=EARLY

// CHECK:      net.reduce "y.peaks"
// CHECK:      net.div "y.stretched"
// CHECK-NEXT: range [0.0, 1.0]
// CHECK:      net.matmul "y"
// CHECK-NEXT: net.reduce "y.sums"
// CHECK-NEXT: net.div "y.normalized"
// CHECK-NEXT: range [-0.5, 0.5]

// SCALE: net.matmul "y" {{.*}} : (tensor<?x?x!quant.uniform<u8:f32, 0.00392{{.*}} -> tensor<?x4xf32>

// SAME:     net.matmul "y"
// SAME-NOT: normalized

// FLOAT: 'y' stays in float: probabilities over so many tokens would round to zero
// FLOAT-NOT: normalized

// EARLY: error: the network has no statistics; run --calibrate first

//--- long.mlir
!rows = tensor<?x?xf32>
!values = tensor<?x4xf32>
func.func @main(%s: !rows, %v: !values) -> !values {
  %v_ = net.observe %v range [-1.0, 1.0] : !values
  %p = net.softmax "p" %s axis 1 : !rows
  // A mean of 0.001 tells of 1,000 tokens.
  %p_ = net.observe %p range [0.0, 0.002] : !rows
  %y = net.matmul "y" %p_, %v_ : (!rows, !values) -> !values
  %y_ = net.observe %y range [-0.5, 0.5] : !values
  return %y_ : !values
}
