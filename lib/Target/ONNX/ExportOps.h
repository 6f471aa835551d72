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
/// float tensors for quantized operands. Returns the results' names, or none
/// if ONNX cannot express the op.
Names writeOp(GraphWriter &writer, mlir::Operation *op, StringRef name,
              ArrayRef<std::string> inputs);

/// The part of `writeOp` for the ops that compare, index and recur.
Names writeIndexOp(GraphWriter &writer, mlir::Operation *op, StringRef name,
                   ArrayRef<std::string> inputs);

/// The part for the norms and activation functions, which older opsets must
/// spell out. Unset for any other op.
std::optional<std::string> writeFunction(GraphWriter &writer,
                                         mlir::Operation *op, StringRef name,
                                         ArrayRef<std::string> inputs);

/// The type that ONNX computes `value` in.
ElementType getRealType(mlir::Value value);

/// Writes a Relu or Clip on elements of `type`.
std::string writeClamp(GraphWriter &writer, const llvm::Twine &name,
                       const std::string &input, Clamp clamp, ElementType type);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_EXPORTOPS_H
