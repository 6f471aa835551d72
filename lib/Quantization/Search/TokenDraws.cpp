//===- TokenDraws.cpp - A sketch of next-token probabilities --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/TokenDraws.h"

#include "quantopt/Kernels/Reduce.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace quantopt;

static constexpr int64_t kDraws = 256;
static constexpr int64_t kMaxPositions = 512;

/// At even steps along the sum of the probabilities.
static void draw(ArrayRef<float> logs, int64_t position,
                 std::vector<int32_t> &tokens) {
  // The golden ratio starts each position elsewhere.
  double offset = std::fmod(0.5 + 0.618034 * static_cast<double>(position), 1);
  double sum = std::exp(logs.front());
  int32_t token = 0;
  for (int64_t index : llvm::seq(kDraws)) {
    while (sum * kDraws <= static_cast<double>(index) + offset &&
           token + 1 < std::ssize(logs))
      sum += std::exp(logs[++token]);
    tokens.push_back(token);
  }
}

TokenDraws TokenDraws::take(const Tensor &scores, const TokenDraws *reference) {
  TokenDraws draws;
  TensorDesc row{.shape = {scores.getShape().back()}};
  int64_t count = scores.getNumElements() / row.shape[0];
  Tensor buffer(row);
  ArrayRef<float> logs = buffer.getValues<float>();
  const std::vector<int32_t> &tokens =
      reference ? reference->tokens : draws.tokens;
  for (int64_t position = 0; position < count;
       position += llvm::divideCeilSigned(count, kMaxPositions)) {
    applySoftmax(
        Tensor::borrow(row, scores.getData<float>() + position * row.shape[0]),
        0, /*takeLog=*/true, buffer);
    if (!reference)
      draw(logs, position, draws.tokens);
    for (int32_t token :
         ArrayRef(tokens).slice(draws.logProbabilities.size(), kDraws))
      draws.logProbabilities.push_back(logs[token]);
    draws.likeliest.push_back(llvm::max_element(logs) - logs.begin());
  }
  return draws;
}

Closeness TokenDraws::compareWith(const TokenDraws &reference) const {
  // Keeps one rare draw from deciding all.
  constexpr double kMaxGain = 8;
  Closeness sums;
  for (auto [ours, theirs] :
       llvm::zip_equal(logProbabilities, reference.logProbabilities)) {
    if (!std::isfinite(theirs))
      continue;
    // The first term has a mean of zero, and cancels most of the chance in the
    // second.
    double gain = std::min<double>(ours - theirs, kMaxGain);
    sums.error += std::isfinite(gain) ? std::expm1(gain) - gain : HUGE_VAL;
    sums.reference += kDivergencePerNoise;
  }
  return sums;
}
