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

/// Of the constants and their scales, with narrow integers packed.
double countBytes(mlir::func::FuncOp network);

/// The same, but a matrix that repeats the table of an embedding adds nothing.
/// The clean-up makes such a copy where a layer reads the table transposed.
double countBytesAsTied(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_COSTS_H
