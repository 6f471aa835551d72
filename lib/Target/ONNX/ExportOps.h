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

/// Writes what `op` computes, without its fused clamp, from `inputs`: the
/// float tensors for quantized operands. Returns the result's name, or nothing
/// if ONNX cannot express the op.
std::optional<std::string> writeOp(GraphWriter &writer, mlir::Operation *op,
                                   StringRef name,
                                   ArrayRef<std::string> inputs);

/// Writes a Relu or Clip on elements of `type`.
std::string writeClamp(GraphWriter &writer, const llvm::Twine &name,
                       const std::string &input, Clamp clamp, ElementType type);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_EXPORTOPS_H
