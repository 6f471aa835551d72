//===- TokenMetrics.h - How well a language model predicts ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_TOKENMETRICS_H
#define QUANTOPT_LIB_PIPELINES_TOKENMETRICS_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Holds sums over the tokens that are not padding.
struct TokenMetrics {
  int64_t numRows = 0, numAgreeing = 0, numPredicted = 0;
  /// These sums are in nats.
  double divergence = 0, loss = 0, referenceLoss = 0;

  /// `scores` and `reference` have the shape `[batch, length, vocabulary]`, and
  /// `tokens` are the inputs that gave them. All but `scores` may be null.
  static TokenMetrics measure(const Tensor &scores, const Tensor &reference,
                              const Tensor &tokens, const Tensor &mask);

  TokenMetrics &operator+=(const TokenMetrics &other);
};

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_TOKENMETRICS_H
