//===- TokenDraws.h - A sketch of next-token probabilities ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_TOKENDRAWS_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_TOKENDRAWS_H

#include "quantopt/Support/Metrics.h"

namespace quantopt {

/// A KL divergence counts as noise of this many times less than the signal. So
/// one of 0.03, which adds about 3% to the perplexity, is as good as 25 dB.
inline constexpr double kDivergencePerNoise = 9.5;

/// All probabilities are too many to keep. So the float network draws some
/// tokens at each position, and each network tells how likely it finds those.
struct TokenDraws {
  /// `scores` is f32, and ends in the vocabulary. Without `reference`, it
  /// draws.
  static TokenDraws take(const Tensor &scores, const TokenDraws *reference);

  /// The error over the power is the KL divergence as noise.
  Closeness compareWith(const TokenDraws &reference) const;

  /// Empty unless it has drawn them itself.
  std::vector<int32_t> tokens;
  std::vector<float> logProbabilities;
  /// For each position that it has looked at.
  std::vector<int64_t> likeliest;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_TOKENDRAWS_H
