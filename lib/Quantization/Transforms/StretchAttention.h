//===- StretchAttention.h - Probabilities that peak at 1 ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_STRETCHATTENTION_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_STRETCHATTENTION_H

#include "mlir/IR/PatternMatch.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"

namespace quantopt {

/// Over many tokens, most probabilities would round to zero. So each row gets
/// a peak of 1, and the product is divided by the row's sum instead. Returns
/// that quotient, or null if `product` reads no probabilities.
mlir::Value stretchProbabilities(net::MatMulOp product,
                                 mlir::RewriterBase &rewriter);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_STRETCHATTENTION_H
