//===- StandIns.h - TOSA ops that some chips lack ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_STANDINS_H
#define QUANTOPT_LIB_CONVERSION_STANDINS_H

#include "TosaBuilder.h"

// Each gives the very bits of the op that it stands in for.
namespace quantopt {

Placed gatherBySlices(const Placed &input, int64_t axis, ShapeRef indices,
                      TosaBuilder &tosa);

/// A 16-bit table, from 8-bit ones.
Placed interpolateByBytes(const Tensor &entries, const Placed &input,
                          TosaBuilder &tosa);

/// Null unless an axis, or all but the two shortest of more than three, have
/// more than `limit` elements.
mlir::Value transposeInParts(mlir::Value value, ShapeRef permutation,
                             int64_t limit, TosaBuilder &tosa);

/// For a constant condition, and integers.
Placed selectByProducts(const Placed &condition, const Placed &chosen,
                        const Placed &otherwise, TosaBuilder &tosa);

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_STANDINS_H
