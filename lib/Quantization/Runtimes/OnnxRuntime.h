//===- OnnxRuntime.h - What the rewrites for ONNX Runtime share -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_RUNTIMES_ONNXRUNTIME_H
#define QUANTOPT_LIB_QUANTIZATION_RUNTIMES_ONNXRUNTIME_H

#include "Runtimes/Runtimes.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"

namespace quantopt {

/// Returns the name of `op`, or else its kind, followed by `suffix`.
mlir::StringAttr deriveName(mlir::Operation *op, StringRef suffix = "");

/// Returns `value` under the fused clamp of `op`, if that has one.
mlir::Value applyClamp(net::MatMulOp op, mlir::Value value,
                       mlir::PatternRewriter &rewriter);

/// Adds the patterns that keep the optimizer from fusions that it gets wrong.
void addOnnxRuntimeBarriers(RuntimeRewrites &rewrites);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_RUNTIMES_ONNXRUNTIME_H
