//===- StandIns.h - TOSA ops that some chips lack ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_STANDINS_H
#define QUANTOPT_LIB_CONVERSION_STANDINS_H

#include "TosaBuilder.h"

// Each function gives bit for bit the result of the op that it replaces.
namespace quantopt {

Placed gatherBySlices(const Placed &input, int64_t axis, ShapeRef indices,
                      TosaBuilder &tosa);

/// Looks `input` up in a 16-bit table, using only 8-bit tables.
Placed interpolateByBytes(const Tensor &entries, const Placed &input,
                          TosaBuilder &tosa);

/// Transposes the two halves of `value` apart, if it is too large for the chip,
/// and otherwise returns null. The product of all extents but the two shortest,
/// and any one extent, may be at most `limit`.
mlir::Value transposeInParts(mlir::Value value, ShapeRef permutation,
                             int64_t limit, TosaBuilder &tosa);

/// Selects by multiplying. The condition must be a constant, and the choices
/// must be integers.
Placed selectByProducts(const Placed &condition, const Placed &chosen,
                        const Placed &otherwise, TosaBuilder &tosa);

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_STANDINS_H
