// RUN: quant-opt %s --spell-for-runtime=default-target=qnn | FileCheck %s --implicit-check-not=net.barrier
// RUN: quant-opt %s --spell-for-runtime=default-target=qnn -o %t.onnx && grep -q Gelu %t.onnx
// RUN: quant-opt %s -o %t.onnx && not grep -q Gelu %t.onnx

// The opset of the source has no GELU, and ONNX Runtime's CPU provider would get a barrier before the softmax.
// CHECK: net.onnx = {any_opset, opsets
!q = tensor<4x1x!quant.uniform<u8:f32, 0.5>>
module attributes {net.onnx = {opsets = {ai.onnx = 13}}} {
  func.func @main(%x: !q) -> !q {
    %0 = net.gelu "act" %x : !q
    %1 = net.softmax "scores" %0 axis 1 : !q
    return %1 : !q
  }
}
