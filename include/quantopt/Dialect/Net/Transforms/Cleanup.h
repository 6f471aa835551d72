//===- Cleanup.h - Clean-up as functions ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_TRANSFORMS_CLEANUP_H
#define QUANTOPT_DIALECT_NET_TRANSFORMS_CLEANUP_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"
#include "quantopt/Support/Error.h"

namespace quantopt::net {

// Passes.td describes each of these functions. A function that fails emits a
// diagnostic.
mlir::LogicalResult cleanUp(mlir::func::FuncOp network);
mlir::LogicalResult foldConstants(mlir::func::FuncOp network);
/// Folds constants with the higher limit on size that weights have, for a
/// target that cannot compute them.
mlir::LogicalResult foldAllConstants(mlir::func::FuncOp network);
void recognizeActivations(mlir::func::FuncOp network);
void recognizeNormalizations(mlir::func::FuncOp network);
void recognizeGathers(mlir::func::FuncOp network);
void fuse(mlir::func::FuncOp network);
void absorbCasts(mlir::func::FuncOp network);

/// Turns all f16 and bf16 inside the network into f32. The inputs and results
/// keep their types.
void promoteHalves(mlir::func::FuncOp network);

/// Works as `promoteHalves` does, but the network's own casts to f16 or bf16
/// still round, as they do in ONNX Runtime.
void promoteBetweenCasts(mlir::func::FuncOp network);

/// Undoes `promoteHalves` for the ops that still compute on floats. A network
/// with static integer kernels stays in f32, because those kernels read and
/// write f32.
void restoreHalves(mlir::func::FuncOp network);

/// Creates a constant that equals the result of `node`, if that is known and
/// has at most `maxElements`. Otherwise returns null.
Expected<mlir::Value> tryFold(mlir::Operation *node, int64_t maxElements,
                              mlir::OpBuilder &builder);

/// Makes the function's type follow its arguments and what it returns. Any
/// callers then go through a wrapper that has the old type.
void updateSignature(mlir::func::FuncOp network);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_TRANSFORMS_CLEANUP_H
