module attributes {net.onnx = {doc_string = "kept", opsets = {acme = 2 : i64, ai.onnx = 17 : i64}}, net.version = 2 : i64} {
  func.func @main(%arg0: tensor<4x2xf32>) -> tensor<4x2xf32> {
    %0 = net.fourier "spectrum" %arg0 : tensor<4x2xf32>
    %1 = net.composite "tail"(%0) is "acme" "Tail" version 2 with {mode = "fast"} : (tensor<4x2xf32>) -> tensor<4x2xf32>
    return %1 : tensor<4x2xf32>
  }
}
