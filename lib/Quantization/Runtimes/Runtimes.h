//===- Runtimes.h - What each runtime needs spelled its own way -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_RUNTIMES_RUNTIMES_H
#define QUANTOPT_LIB_QUANTIZATION_RUNTIMES_RUNTIMES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Quantization/Target.h"

namespace quantopt {

/// Applies the patterns of the target that `root` records for its network, or
/// else those of `defaultTarget`.
Error spellForRuntime(mlir::ModuleOp root, StringRef defaultTarget);

/// The patterns of one runtime, and what they need to know. One walk applies
/// the first of `patterns` that matches to each op, in the order of the
/// network. A pattern must not match its own result.
struct RuntimeRewrites {
  mlir::RewritePatternSet patterns;
  const Target &target;
  /// The module of the network, which takes the hints for the whole file.
  mlir::ModuleOp module;

  /// Whether quant-opt quantized the model. A model that is only converted
  /// keeps the spelling of its weights.
  bool isQuantizedHere() const;
};

/// The patterns for embeddings come first, because the runtimes' patterns must
/// see the nodes that they create.
void addEmbeddingRewrites(RuntimeRewrites &rewrites);
void addOnnxRuntimeRewrites(RuntimeRewrites &rewrites);
void addOpenVinoRewrites(RuntimeRewrites &rewrites);
void addQnnRewrites(RuntimeRewrites &rewrites);
/// The common patterns help in any runtime, and come last.
void addCommonRewrites(RuntimeRewrites &rewrites);

/// Puts a barrier of this `name` between `use` and the value that it reads.
void addBarrier(mlir::OpOperand &use, net::BarrierKind kind,
                const llvm::Twine &name, mlir::PatternRewriter &rewriter);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_RUNTIMES_RUNTIMES_H
