//===- Detections.cpp - Whether confident cells stay so -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A detector scores many cells, of which a few hold an object. Those decide the
// result. They also hold most of the scores' power, so the SQNR of the scores
// stands in where the samples have too few of them to count.

#include "Analysis/Describing.h"
#include "Judge/Measure.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace quantopt;

/// Applications take a cell for an object from about this score on.
static constexpr float kConfident = 0.3;
/// These are the limits of the grades, for the share of cells lost and for the
/// SQNR.
static constexpr double kGoodLoss = 0.04, kPoorLoss = 0.12;
static constexpr double kGoodSqnr = 24, kPoorSqnr = 18;
static constexpr int64_t kMaxKept = 1 << 20;

namespace {

class Detections final : public Measure {
public:
  Detections(ClassLayout layout, std::optional<int64_t> background)
      : layout(layout), background(background) {}

  Reading read(const Tensor &part, const Tensor &,
               const Reading *) const override {
    return {Shape(part.getShape()), thinOut(getScores(part), kMaxKept)};
  }

  Tally compare(const Reading &actual, const Reading &expected) const override {
    if (actual.shape != expected.shape)
      return {};
    Tally tally = compareElements(actual.values, expected.values);
    for (auto [ours, theirs] : llvm::zip_equal(actual.values, expected.values))
      if (theirs >= kConfident) {
        ++tally.decisions;
        tally.changed += ours < kConfident;
      }
    return tally;
  }

  Figures conclude(const Comparisons &runs) const override {
    // A loss among fewer cells than this may be chance.
    constexpr double kFewCells = 20;
    Tally total = Tally::sum(runs.tallies);
    double noise = total.power == 0 ? 0 : total.error / total.power;
    double sqnr = -10 * std::log10(noise);
    Figures figures{
        .score = toScore(sqnr - 10 * std::log10(estimateDoubt(runs.tallies)),
                         kGoodSqnr, kPoorSqnr),
        .noise = noise,
        .lacksCases = total.decisions < kFewCells,
        .sqnr = sqnr,
        .lead = (noise == 0 ? "no error" : formatSqnr(sqnr)) + " on"};
    if (total.decisions == 0)
      return figures;
    figures.agreement = 1 - total.changed / total.decisions;
    figures.aside =
        llvm::formatv(", and keeps {0:P1} of its {1:f0} confident cells",
                      *figures.agreement, total.decisions);
    figures.score =
        std::min(figures.score, lossToScore((total.changed - 1) /
                                                (total.decisions + kFewCells),
                                            kGoodLoss, kPoorLoss));
    return figures;
  }

  void weigh(const Tensor &part,
             llvm::MutableArrayRef<float> signs) const override {
    Tensor scores = getScores(part);
    float weight = getThinnedWeight(part, kMaxKept);
    for (auto [sign, score] : llvm::zip_equal(signs, scores.getValues<float>()))
      if (score == 0 || !std::isfinite(score))
        sign = 0;
      else if (layout.form == ClassLayout::Form::Logits)
        sign *= weight * score * (1 - score);
      else
        sign *= weight;
  }

private:
  /// Returns the probabilities, with zeros for the background.
  Tensor getScores(const Tensor &part) const {
    Tensor scores = part.clone();
    if (layout.form == ClassLayout::Form::Logits)
      for (float &score : scores.getValues<float>())
        score = 1 / (1 + std::exp(-score));
    if (background && layout.axis < part.getRank()) {
      auto [outer, extent, inner] = part.getDesc().splitAt(layout.axis);
      for (int64_t row : llvm::seq(*background < extent ? outer : 0))
        llvm::fill(scores.getValues<float>().slice(
                       (row * extent + *background) * inner, inner),
                   0.0F);
    }
    return scores;
  }

  ClassLayout layout;
  std::optional<int64_t> background;
};

} // namespace

std::unique_ptr<Measure>
quantopt::measureDetections(ClassLayout layout,
                            std::optional<int64_t> background) {
  return std::make_unique<Detections>(layout, background);
}
