//===- GatherIntegers.h - Gathers rows before they are decoded ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_TRANSFORMS_GATHERINTEGERS_H
#define QUANTOPT_DIALECT_NET_TRANSFORMS_GATHERINTEGERS_H

#include "mlir/IR/PatternMatch.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

namespace quantopt::net {

/// Whether `op` gathers rows of a matrix that is decoded from constant, signed
/// integers of 8 bits or more, with one scale for each row or for all.
bool canGatherIntegers(GatherOp op);

/// Makes an `op` that passes `canGatherIntegers` gather the integers, and
/// scales the rows afterwards. A back end would otherwise decode the whole
/// table in each run.
void gatherIntegers(GatherOp op, mlir::RewriterBase &rewriter);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_TRANSFORMS_GATHERINTEGERS_H
