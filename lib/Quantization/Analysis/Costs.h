//===- Costs.h - The work and the size of a network -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_COSTS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_COSTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"

namespace quantopt {

/// Maps the name of each tensor to the shape that it had in one run.
using SeenShapes = llvm::StringMap<Shape>;

/// Returns the shape of `value` in `seen`. Dynamic extents that were not seen
/// count as 1.
Shape getSeenShape(mlir::Value value, const SeenShapes &seen);

/// Counts the elements of the seen shape, or returns 0 if `value` is no ranked
/// tensor.
double countElements(mlir::Value value, const SeenShapes &seen);

double countMultiplyAdds(mlir::Operation *node, const SeenShapes &seen = {});

/// Whether the module around `op` stores weights of at most 4 bits in half a
/// byte each. Otherwise each takes a whole byte.
bool packsWeights(mlir::Operation *op);

/// Returns the bytes that a file needs for the constants and their scales.
double countBytes(mlir::func::FuncOp network);
/// Returns the size that `goal.size` limits, which is `countBytes` plus, for
/// GGUF, the rest of the file.
double countGoalBytes(mlir::func::FuncOp network);

/// Notes on `network` how many bytes its constants hold now.
void recordSourceBytes(mlir::func::FuncOp network);

/// Returns the bytes that `recordSourceBytes` has noted. A module of version 2
/// has no such note, so its constants are counted, without the transposed
/// copies that the clean-up makes of a tied table.
double getSourceBytes(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_COSTS_H
