//===- Tokens.cpp - The KL divergence of the next token -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// All probabilities are too many to keep. So the float network draws some
// tokens at each position, and each network tells how likely it finds those.

#include "Judge/Measure.h"
#include "quantopt/Kernels/Elementwise.h"
#include "quantopt/Kernels/Reduce.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace quantopt;

static constexpr int64_t kDraws = 256;
static constexpr int64_t kMaxPositions = 512;
/// A KL divergence is divided by this factor to give a relative noise. So a
/// divergence of 0.03, which adds about 3% to the perplexity, is just good.
static constexpr double kDivergencePerNoise = 9.5;

/// Draws tokens at even steps along the cumulative probability.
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

namespace {

class Tokens final : public Measure {
public:
  Reading read(const Tensor &part, const Tensor &,
               const Reading *expected) const override {
    Reading reading{Shape(part.getShape())};
    if (part.getRank() == 0 || part.getNumElements() == 0 ||
        (expected && expected->shape != reading.shape))
      return reading;
    TensorDesc row{.shape = {part.getShape().back()}};
    int64_t count = part.getNumElements() / row.shape[0];
    Tensor buffer(row);
    ArrayRef<float> logs = buffer.getValues<float>();
    const std::vector<int32_t> &draws =
        expected ? expected->draws : reading.draws;
    for (int64_t position = 0; position < count;
         position += llvm::divideCeilSigned(count, kMaxPositions)) {
      applySoftmax(
          Tensor::borrow(row, part.getData<float>() + position * row.shape[0]),
          0, /*takeLog=*/true, buffer);
      if (!expected)
        draw(logs, position, reading.draws);
      for (int32_t token : ArrayRef(draws).slice(reading.values.size(), kDraws))
        reading.values.push_back(logs[token]);
      reading.classes.push_back(llvm::max_element(logs) - logs.begin());
    }
    return reading;
  }

  Tally compare(const Reading &actual, const Reading &expected) const override {
    // This cap keeps one rare draw from dominating the estimate.
    constexpr double kMaxGain = 8;
    if (actual.shape != expected.shape)
      return {};
    Tally tally;
    for (auto [ours, theirs] : llvm::zip(actual.values, expected.values)) {
      if (!std::isfinite(theirs))
        continue;
      // The first term has a mean of zero, and cancels most of the variance of
      // the second.
      double gain = std::min<double>(ours - theirs, kMaxGain);
      tally.error += std::isfinite(gain) ? std::expm1(gain) - gain : HUGE_VAL;
      ++tally.count;
    }
    tally.count = std::max(tally.count, 1.0);
    for (auto [ours, theirs] : llvm::zip(actual.classes, expected.classes)) {
      ++tally.decisions;
      tally.changed += ours != theirs;
    }
    return tally;
  }

  Figures conclude(const Comparisons &runs) const override {
    Tally total = Tally::sum(runs.tallies);
    double divergence = total.error / total.count;
    double noise = divergence / kDivergencePerNoise;
    double agreement = 1 - total.changed / std::max(total.decisions, 1.0);
    double doubt = estimateDoubt(runs.tallies);
    std::string figure = llvm::formatv("{0:f4}", divergence);
    if (runs.tallies.size() > 1)
      figure += llvm::formatv(" +/- {0:f4}", divergence * (doubt - 1));
    return {.score = -10 * std::log10(noise * doubt),
            .noise = noise,
            .divergence = divergence,
            .agreement = agreement,
            .lead = llvm::formatv("a KL divergence of {0}, and the same next "
                                  "token for {1:P0} of the {2:f0} tokens in",
                                  figure, agreement, total.decisions)};
  }

  /// A small divergence is half the variance of the change in the scores, under
  /// the float network's probabilities.
  void weigh(const Tensor &part,
             llvm::MutableArrayRef<float> signs) const override {
    if (part.getRank() == 0 || signs.empty())
      return;
    int64_t width = part.getShape().back();
    int64_t count = std::ssize(signs) / width;
    float weight = std::sqrt(
        0.5F * kDraws /
        static_cast<float>(llvm::divideCeilSigned(count, kMaxPositions)));
    std::vector<float> shares(width);
    for (int64_t position : llvm::seq(count)) {
      applySoftmax(part.getData<float>() + position * width, shares.data(),
                   width);
      llvm::MutableArrayRef<float> row = signs.slice(position * width, width);
      for (auto [sign, share] : llvm::zip_equal(row, shares))
        sign *= weight * std::sqrt(share);
      float sum = llvm::sum_of(row);
      for (auto [sign, share] : llvm::zip_equal(row, shares))
        sign = std::isfinite(sum) ? sign - share * sum : 0;
    }
  }
};

} // namespace

std::unique_ptr<Measure> quantopt::measureTokens() {
  return std::make_unique<Tokens>();
}
