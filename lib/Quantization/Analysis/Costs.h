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

/// What tensors were like in some run, by name.
using SeenShapes = llvm::StringMap<Shape>;

/// As it was in that run. Dynamic extents that were not seen count as 1.
Shape getSeenShape(mlir::Value value, const SeenShapes &seen);

/// The elements of that shape; none unless `value` is a ranked tensor.
double countElements(mlir::Value value, const SeenShapes &seen);

/// Of a node of any kind.
double countMultiplyAdds(mlir::Operation *node, const SeenShapes &seen = {});

/// Whether the file gives quantized weights of under 8 bits half a byte each,
/// in the module around `op`. Otherwise they take a whole one.
bool packsWeights(mlir::Operation *op);

/// Returns the bytes that a file needs for the constants and their scales.
double countBytes(mlir::func::FuncOp network);
/// Returns what `goal.size` limits: those, and for GGUF the rest of the file.
double countGoalBytes(mlir::func::FuncOp network);

/// Notes on `network` how many bytes its constants hold now.
void recordSourceBytes(mlir::func::FuncOp network);

/// Returns that note. Version 2 has none, so its bytes are counted, without the
/// transposed copies that the clean-up makes of a tied table.
double getSourceBytes(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_COSTS_H
