//===- Passes.td - To and from TOSA ------------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CONVERSION_PASSES_TD
#define QUANTOPT_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertNetToTosaPass : Pass<"convert-net-to-tosa", "::mlir::ModuleOp"> {
  let summary = "Convert the integer form to TOSA 1.0";
  let description = [{
    The result [computes the same bits](../TOSA.md). Shapes must be static.
    Nodes that stay in float become float TOSA where it has the op, and ops of
    other dialects stay as they are.
  }];
  let dependentDialects = ["::mlir::tosa::TosaDialect"];
}

def ConvertTosaToNetPass : Pass<"convert-tosa-to-net", "::mlir::ModuleOp"> {
  let summary = "Convert float TOSA to a network that can be quantized";
  let description = [{
    The function keeps its signature. An op that has no counterpart stays, as
    an external node.
  }];
  let dependentDialects = ["::quantopt::net::NetDialect"];
}

#endif // QUANTOPT_CONVERSION_PASSES_TD
