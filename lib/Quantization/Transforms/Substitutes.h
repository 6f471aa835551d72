//===- Substitutes.h - Spells ops with those that a target has --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_SUBSTITUTES_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_SUBSTITUTES_H

#include "mlir/IR/PatternMatch.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Replaces `op` by equivalent ops, if the target has neither floats nor an
/// integer kernel for it.
mlir::LogicalResult substitute(mlir::Operation *op, const QuantizeState &state,
                               mlir::PatternRewriter &rewriter);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_SUBSTITUTES_H
