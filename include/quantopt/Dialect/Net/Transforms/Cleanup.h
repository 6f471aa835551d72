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

// Passes.td describes each of these. Those that can fail emit a diagnostic.
mlir::LogicalResult cleanUp(mlir::func::FuncOp network);
mlir::LogicalResult foldConstants(mlir::func::FuncOp network);
/// The same, however large the results are, for a target that cannot compute
/// them.
mlir::LogicalResult foldAllConstants(mlir::func::FuncOp network);
void recognizeActivations(mlir::func::FuncOp network);
void recognizeNormalizations(mlir::func::FuncOp network);
void recognizeGathers(mlir::func::FuncOp network);
void fuse(mlir::func::FuncOp network);
void absorbCasts(mlir::func::FuncOp network);

/// Makes all that is f16 or bf16 inside the network f32. Its inputs and results
/// stay.
void promoteHalves(mlir::func::FuncOp network);

/// The same, but its own casts to halves still round, as in ONNX Runtime.
void promoteBetweenCasts(mlir::func::FuncOp network);

/// Undoes `promoteHalves` for the ops that still compute on floats. A network
/// with static integer kernels stays in f32, which those read and write.
void restoreHalves(mlir::func::FuncOp network);

/// Creates a constant that equals the result of `node`, if that is known and
/// has at most `maxElements`. Otherwise returns null.
Expected<mlir::Value> tryFold(mlir::Operation *node, int64_t maxElements,
                              mlir::OpBuilder &builder);

/// Makes the function's type follow its arguments and what it returns. Its
/// callers then go through a wrapper of the type that they know.
void updateSignature(mlir::func::FuncOp network);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_TRANSFORMS_CLEANUP_H
