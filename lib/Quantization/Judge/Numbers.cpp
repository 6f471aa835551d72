//===- Numbers.cpp - The SQNR of what varies ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An offset that all samples share, a mask, or the input that a correction is
// added to can hold nearly all of an output's power, and none of its meaning.
// So the signal is what remains without them.

#include "Analysis/Describing.h"
#include "Judge/Measure.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace quantopt;

static constexpr int64_t kMaxKept = 1 << 18;

/// Turns the values of a mask into NaN. They are huge, and far from all others.
static void hideMask(std::vector<float> &values) {
  constexpr float kLeastMask = 9000;
  constexpr float kLeastGap = 100;
  float largestPlain = 0;
  float smallestMask = HUGE_VALF;
  for (float value : values) {
    if (std::abs(value) < kLeastMask)
      largestPlain = std::max(largestPlain, std::abs(value));
    else
      smallestMask = std::min(smallestMask, std::abs(value));
  }
  if (largestPlain == 0 || smallestMask < kLeastGap * largestPlain)
    return;
  for (float &value : values)
    if (std::abs(value) >= kLeastMask)
      value = NAN;
}

/// Returns the distance between values that share a mean, or 0 if there are too
/// few. Each element has its own mean if the samples have one shape, and else
/// each channel does.
static size_t findPeriod(ArrayRef<const Reading *> usual,
                         ArrayRef<const Reading *> all) {
  constexpr size_t kLeastRows = 8;
  const Reading &first = *usual.front();
  if (usual.size() > 1 && llvm::all_of(all, [&](const Reading *each) {
        return each->shape == first.shape;
      }))
    return first.values.size();
  size_t count = 0;
  for (const Reading *each : usual)
    count += each->values.size();
  if (llvm::all_of(all,
                   [&](const Reading *each) {
                     return !each->shape.empty() && !first.shape.empty() &&
                            each->shape.back() == first.shape.back() &&
                            getNumElements(each->shape) ==
                                std::ssize(each->values);
                   }) &&
      count >= kLeastRows * first.shape.back())
    return first.shape.back();
  return count >= kLeastRows ? 1 : 0;
}

/// Returns the power about the mean of single samples, or infinity if no mean
/// can be had.
static double measureVariation(const Comparisons &runs,
                               bool subtractsBaseline) {
  auto all = llvm::to_vector(
      llvm::concat<const Reading *const>(runs.usual, runs.expected));
  size_t period = findPeriod(runs.usual, all);
  if (period == 0 ||
      (subtractsBaseline && llvm::any_of(all, [](const Reading *each) {
         return each->baseline.size() != each->values.size();
       })))
    return HUGE_VAL;
  auto visit = [&](ArrayRef<const Reading *> readings, auto consume) {
    for (const Reading *reading : readings)
      for (size_t at = 0, slot = 0; at < reading->values.size(); ++at) {
        double value = reading->values[at];
        value -= subtractsBaseline ? reading->baseline[at] : 0;
        if (std::isfinite(value))
          consume(slot, value);
        slot = slot + 1 == period ? 0 : slot + 1;
      }
  };
  std::vector<double> sums(period), counts(period);
  visit(runs.usual, [&](size_t slot, double value) {
    sums[slot] += value;
    ++counts[slot];
  });
  double power = 0;
  visit(runs.expected, [&](size_t slot, double value) {
    // Bessel's correction allows for the sample's own part in the mean.
    if (double count = counts[slot]; count > 1)
      power += std::pow(value - sums[slot] / count, 2) * count / (count - 1);
  });
  return power;
}

namespace {

class Plain : public Measure {
public:
  Reading read(const Tensor &part, const Tensor &,
               const Reading *) const override {
    return {Shape(part.getShape()), thinOut(part, kMaxKept)};
  }

  Tally compare(const Reading &actual, const Reading &expected) const override {
    return actual.shape == expected.shape
               ? compareElements(actual.values, expected.values)
               : Tally();
  }

  Figures conclude(const Comparisons &runs) const override {
    Tally total = Tally::sum(runs.tallies);
    return describe(total.error, total.power);
  }

  void weigh(const Tensor &part,
             llvm::MutableArrayRef<float> signs) const override {
    std::vector<float> values = part.toVector<float>();
    hide(values);
    float weight = getThinnedWeight(part, kMaxKept);
    for (auto [sign, value] : llvm::zip_equal(signs, values))
      sign *= std::isfinite(value) ? weight : 0;
  }

protected:
  /// Turns the float network's values that do not count into NaN.
  virtual void hide(std::vector<float> &) const {}

  static Figures describe(double error, double power) {
    double noise = power == 0 ? 0 : error / power;
    double sqnr = -10 * std::log10(noise);
    return {.score = sqnr,
            .noise = noise,
            .sqnr = sqnr,
            .lead = (noise == 0 ? "no error" : formatSqnr(sqnr)) + " on"};
  }
};

class Numbers final : public Plain {
public:
  /// `good` and `poor` are the limits of the grades, as the SQNR of what
  /// varies.
  Numbers(double good, double poor) : good(good), poor(poor) {}

  Reading read(const Tensor &part, const Tensor &baseline,
               const Reading *expected) const override {
    Reading reading = Plain::read(part, baseline, expected);
    if (!expected)
      hideMask(reading.values);
    else if (expected->shape == reading.shape)
      for (auto [ours, theirs] :
           llvm::zip_equal(reading.values, expected->values))
        ours = std::isnan(theirs) ? NAN : ours;
    if (baseline && baseline.getNumElements() == part.getNumElements())
      reading.baseline = thinOut(baseline, kMaxKept);
    return reading;
  }

  Figures conclude(const Comparisons &runs) const override {
    // A part that varies less than this is a constant.
    constexpr double kLeastVariation = 1e-10;
    // Nearly every output loses this many dB to its mean.
    constexpr double kUsualOffset = 2;
    Tally total = Tally::sum(runs.tallies);
    double aboutMean = measureVariation(runs, /*subtractsBaseline=*/false);
    double aboutInput = measureVariation(runs, /*subtractsBaseline=*/true);
    double power = total.power;
    for (double variation : {aboutMean, aboutInput})
      if (variation > kLeastVariation * total.power)
        power = std::min(power, variation);

    Figures figures = describe(total.error, power);
    double plain = describe(total.error, total.power).score;
    figures.score = toScore(std::min(figures.score, plain - kUsualOffset) -
                                10 * std::log10(estimateDoubt(runs.tallies)),
                            good, poor);
    figures.fairWidth = good - poor;
    if (power < total.power / 2 && total.error > 0)
      figures.aside = aboutInput < aboutMean ? ", in what it adds to its input"
                                             : ", about its mean";
    return figures;
  }

private:
  void hide(std::vector<float> &values) const override { hideMask(values); }

  double good, poor;
};

} // namespace

std::unique_ptr<Measure> quantopt::measurePlainly() {
  return std::make_unique<Plain>();
}

std::unique_ptr<Measure> quantopt::measureNumbers() {
  return std::make_unique<Numbers>(22.5, 18);
}

// Only an embedding's direction counts, and the cosine is still 0.95 at 10 dB.
std::unique_ptr<Measure> quantopt::measureEmbeddings() {
  return std::make_unique<Numbers>(22.5, 8);
}

std::unique_ptr<Measure> quantopt::measureBoxes() {
  return std::make_unique<Numbers>(16, 5);
}
