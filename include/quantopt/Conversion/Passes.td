//===- Passes.td - The conversion passes -------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CONVERSION_PASSES_TD
#define QUANTOPT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

class Conversion_Pass<string name> : Pass<name, "::mlir::ModuleOp"> {
  let options = [
    Option<"entry", "entry", "std::string", "", "The function to convert">,
  ];
}

def ConvertNetToTosaPass : Conversion_Pass<"convert-net-to-tosa"> {
  let summary = "Convert the integer form to TOSA 1.0";
  let description = [{
    The result [computes the same bits](../TOSA.md). Shapes must be static.
    Nodes that stay in float become float TOSA where it has the op, and ops of
    other dialects stay as they are. An op that the target's chip lacks is
    spelled with others where that is possible. Otherwise the pass fails, and
    names the nodes and the cut that avoids them. Without `entry`, it converts
    each network of the module that has been quantized.
  }];
  let dependentDialects = ["::mlir::tosa::TosaDialect",
                           "::mlir::tensor::TensorDialect"];
}

def ConvertTosaToNetPass : Conversion_Pass<"convert-tosa-to-net"> {
  let summary = "Convert TOSA to a network that can be quantized or run";
  let description = [{
    The function keeps its signature. Arithmetic on constants is folded, and
    f32 values that are widened to f64 on their way stay f32. An op that has no
    counterpart stays, as an external node.
  }];
  let dependentDialects = ["::quantopt::net::NetDialect"];
}

def ConvertNetToLiteRtPass : Pass<"convert-net-to-litert", "::mlir::ModuleOp"> {
  let summary = "Convert float or quantized networks to LiteRT's ops";
  let description = [{
    It runs on its own when a [`.tflite` file](../LiteRT.md) is written. Each op
    becomes one or more `net.composite` ops of the domain `litert`, and layers
    get their channels last. A node whose integers LiteRT has no kernel for
    computes in float, between casts. If LiteRT cannot spell a node at all, the
    pass fails, and names the nodes and the cut that avoids them. It converts
    each public function, since each becomes a signature.
  }];
  let dependentDialects = ["::quantopt::net::NetDialect"];
}

def ConvertLiteRtToNetPass : Pass<"convert-litert-to-net", "::mlir::ModuleOp"> {
  let summary = "Convert LiteRT's ops to a network that can be quantized or run";
  let description = [{
    It runs on its own when a `.tflite` file is read. An op that has no
    counterpart stays a `net.composite`, and is written back as it came.
  }];
  let dependentDialects = ["::quantopt::net::NetDialect"];
}

#endif // QUANTOPT_CONVERSION_PASSES_TD
