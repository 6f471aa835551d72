// RUN: split-file %s %t
// RUN: quant-opt %t/net.mlir --calibrate="target=openvino check=false explain_float" --quantize -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=THIN --implicit-check-not="no integer kernel"
// RUN: quant-opt %t/net.mlir --calibrate="target=%t/npu.yaml check=false explain_float" --quantize -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=THIN,ALL

// THIN-DAG: remark: 'fanned', 'column' stay in float: {{.*}}no integer kernel for Conv (2d_thin)
// ALL-DAG:  remark: 'depthwise', 'grey' stay in float: {{.*}}no integer kernel for Conv (2d)

//--- npu.yaml
base: onnxruntime
ops:
  conv: {except: [2d]}

//--- net.mlir
!two = tensor<1x2x4x4xf32>
!four = tensor<1x4x4x4xf32>
!column = tensor<1x2x4x1xf32>
func.func @main(%x: !two, %y: tensor<1x1x4x4xf32>) -> (!four, !two, !column, !two) {
  %few = net.constant dense<0.5> : tensor<2x1x1x1xf32>
  %many = net.constant dense<0.5> : tensor<4x1x1x1xf32>
  %wide = net.constant dense<0.5> : tensor<2x1x1x4xf32>
  %0 = net.conv "fanned" %x, %many groups 2 : (!two, tensor<4x1x1x1xf32>) -> !four
  %1 = net.conv "depthwise" %x, %few groups 2 : (!two, tensor<2x1x1x1xf32>) -> !two
  %2 = net.conv "column" %y, %wide : (tensor<1x1x4x4xf32>, tensor<2x1x1x4xf32>) -> !column
  %3 = net.conv "grey" %y, %few : (tensor<1x1x4x4xf32>, tensor<2x1x1x1xf32>) -> !two
  return %0, %1, %2, %3 : !four, !two, !column, !two
}
