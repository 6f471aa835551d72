//===- ExportOps.h - The ONNX nodes for one op ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_EXPORTOPS_H
#define QUANTOPT_LIB_TARGET_ONNX_EXPORTOPS_H

#include "GraphWriter.h"
#include "mlir/IR/Operation.h"
#include "quantopt/Kernels/Elementwise.h"

namespace quantopt::onnx {

/// Writes what `op` computes, without its fused clamp. For a quantized operand,
/// `inputs` names the dequantized tensor. Returns the results' names, or none
/// if ONNX cannot express the op.
Names writeOp(GraphWriter &writer, mlir::Operation *op, StringRef name,
              ArrayRef<std::string> inputs);

/// Holds the name and the inputs of the op that is being written.
struct OpWriter {
  GraphWriter &writer;
  StringRef name;
  SmallVector<std::string> inputs;

  /// Adds the node that takes the op's name and its inputs.
  NodeWriter add(StringRef opType, size_t numOutputs = 1) {
    return writer.addNode(opType, name, inputs, "_output", numOutputs);
  }
};

// `writeOp` tries these in turn. Each returns no names for an op that it does
// not handle.

/// Writes convolutions, matmuls, pools and the other layers.
Names writeLayer(const OpWriter &start, mlir::Operation *op);
/// Writes the norms and activation functions that older opsets must spell out.
Names writeFunction(const OpWriter &start, mlir::Operation *op);

/// Returns the element type that ONNX computes `value` in.
ElementType getRealType(mlir::Value value);

/// Writes a Relu or Clip on elements of `type`.
std::string writeClamp(GraphWriter &writer, const llvm::Twine &name,
                       const std::string &input, Clamp clamp, ElementType type);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_EXPORTOPS_H
