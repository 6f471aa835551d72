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

/// Replaces `op` if the target has no floats to run it in, and no integer
/// kernel for it as it is, but has the ops of another spelling.
mlir::LogicalResult substitute(mlir::Operation *op, const QuantizeState &state,
                               mlir::PatternRewriter &rewriter);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_SUBSTITUTES_H
