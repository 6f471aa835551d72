//===- Classes.cpp - How often the top class changes ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A few samples show too few changes to count them. But a class changes when
// the noise exceeds its lead over the next one, and each row tells both. If the
// leads are spread exponentially, a share `noise / (2 * lead)` of the rows
// changes. The count takes over from that estimate as the rows become many.

#include "Judge/Measure.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"
#include <algorithm>
#include <map>
#include <numeric>

using namespace quantopt;

/// These are the limits of the grades, as the odds that a row changes. Among a
/// few classes, about every second change costs accuracy. Among a thousand,
/// most changes are between two that are equally likely, or equally wrong.
static constexpr double kGoodChangeOfFew = 0.015, kGoodChangeOfMany = 0.04;
static constexpr double kPoorChange = 0.085;
/// These are the limits for the rows of one rare class.
static constexpr double kGoodClassChange = 0.1, kPoorClassChange = 0.18;

/// A class whose logit trails the top one by more than this is masked.
static constexpr float kMaskedBelow = -1000;

static constexpr int64_t kMaxKept = 1 << 18;

/// Raises one of `count` probabilities above the noise that 8 bits leave in it.
static float lift(float probability, size_t count) {
  constexpr float kLeastProbability = 0.002;
  return std::max(probability, 0.0F) +
         kLeastProbability * 2 / static_cast<float>(count);
}

/// Turns the scores of one row into the logarithms of probabilities.
static void normalize(llvm::MutableArrayRef<float> row,
                      ClassLayout::Form form) {
  if (form == ClassLayout::Form::Probabilities)
    for (float &value : row)
      value = std::log(lift(value, row.size()));
  float top = *llvm::max_element(row);
  float sum = 0;
  for (float value : row)
    sum += std::exp(value - top);
  float offset = std::log(sum);
  for (float &value : row)
    value = std::max(value - top - offset, kMaskedBelow);
}

namespace {

class Classes final : public Measure {
public:
  explicit Classes(ClassLayout layout) : layout(layout) {}

  Reading read(const Tensor &part, const Tensor &,
               const Reading *) const override {
    Reading reading{Shape(part.getShape())};
    if (part.getNumElements() == 0 || layout.axis >= part.getRank())
      return reading;
    auto [outer, extent, inner] = part.getDesc().splitAt(layout.axis);
    std::vector<float> row(std::max<int64_t>(extent, 2));
    for (int64_t at = 0, step = part.getNumElements() / kMaxKept | 1;
         at < outer * inner; at += step) {
      const float *first =
          part.getData<float>() + at / inner * extent * inner + at % inner;
      for (int64_t index : llvm::seq(extent))
        row[index] = first[index * inner];
      if (extent == 1)
        row = {layout.form == ClassLayout::Form::Logits ? 0 : 1 - *first,
               *first};
      reading.classes.push_back(llvm::max_element(row) - row.begin());
      normalize(row, layout.form);
      llvm::append_range(reading.values, row);
    }
    return reading;
  }

  Tally compare(const Reading &actual, const Reading &expected) const override {
    if (actual.shape != expected.shape)
      return {};
    Tally tally{.count = 1, .classes = actual.classes};
    for (auto [row, top] : llvm::enumerate(expected.classes)) {
      ArrayRef<float> theirs = getRow(expected, row);
      if (std::isnan(theirs[top]))
        continue;
      ++tally.decisions;
      tally.changed += actual.classes[row] != top;
      compareRows(getRow(actual, row), theirs, top, tally);
    }
    tally.count = std::max(tally.decisions, 1.0);
    return tally;
  }

  Figures conclude(const Comparisons &runs) const override {
    // With this many rows, the count and the estimate weigh the same.
    constexpr double kRowsToCount = 128;
    Tally total = Tally::sum(runs.tallies);
    double rows = std::max(total.decisions, 1.0);
    double odds = total.distance / rows / (2 * findUsualLead(runs.usual)) *
                  std::sqrt(estimateDoubt(runs.tallies));
    double counted = total.changed / rows;
    double change =
        std::lerp(odds / (1 + odds), counted,
                  rows * rows / (rows * rows + kRowsToCount * kRowsToCount));
    double noise = total.power == 0 ? 0 : total.error / total.power;
    double good = findGoodChange(*runs.expected.front());
    Figures figures{
        // The odds go on growing with the noise, where the share cannot.
        .score = lossToScore(change / (1.001 - change), good, kPoorChange),
        .fairWidth = 20 * std::log10(kPoorChange / good),
        .noise = noise,
        .sqnr = -10 * std::log10(noise),
        .divergence = std::max(total.divergence, 0.0) / rows,
        .agreement = 1 - counted,
        .lead = llvm::formatv("the same class for {0:P1} of{1}", 1 - counted,
                              rows > static_cast<double>(runs.tallies.size())
                                  ? " the rows of"
                                  : "")};
    if (change > good && change > 1.5 * counted)
      figures.aside = llvm::formatv(
          ", but its noise should change {0:P1} of all rows", change);
    if (figures.score >= kPoorScore)
      mindRareClasses(runs, figures);
    return figures;
  }

  void weigh(const Tensor &part,
             llvm::MutableArrayRef<float> signs) const override {
    if (layout.axis >= part.getRank())
      return;
    auto [outer, extent, inner] = part.getDesc().splitAt(layout.axis);
    bool areLogits = layout.form == ClassLayout::Form::Logits;
    float weight = getThinnedWeight(part, kMaxKept);
    const float *scores = part.getData<float>();
    for (int64_t row : llvm::seq(outer * inner)) {
      int64_t first = row / inner * extent * inner + row % inner;
      if (extent == 1) {
        // Each of two classes takes half of the change in their difference.
        signs[first] *= weight * std::sqrt(0.5F) *
                        (areLogits ? 1
                                   : 1 / lift(scores[first], 2) +
                                         1 / lift(1 - scores[first], 2));
        continue;
      }
      int64_t end = first + extent * inner;
      float top = -HUGE_VALF;
      for (int64_t at = first; at < end; at += inner)
        top = std::max(top, scores[at]);
      auto isOpen = [&](int64_t at) { return scores[at] - top > kMaskedBelow; };
      float sum = 0;
      float count = 0;
      for (int64_t at = first; at < end; at += inner) {
        sum += isOpen(at) ? signs[at] : 0;
        count += isOpen(at) ? 1 : 0;
      }
      for (int64_t at = first; at < end; at += inner)
        signs[at] = isOpen(at) ? (signs[at] - sum / count) * weight /
                                     (areLogits ? 1 : lift(scores[at], extent))
                               : 0;
    }
  }

private:
  static ArrayRef<float> getRow(const Reading &reading, size_t row) {
    size_t width = reading.values.size() / reading.classes.size();
    return ArrayRef(reading.values).slice(row * width, width);
  }

  static double findGoodChange(const Reading &reading) {
    constexpr double kFew = 10, kMany = 1000;
    double width = reading.classes.empty()
                       ? kFew
                       : static_cast<double>(getRow(reading, 0).size());
    return std::lerp(
        kGoodChangeOfFew, kGoodChangeOfMany,
        std::clamp(std::log(width / kFew) / std::log(kMany / kFew), 0.0, 1.0));
  }

  /// The error is that of the logits about their mean, and the distance is how
  /// far the top class moves against its nearest rivals.
  static void compareRows(ArrayRef<float> ours, ArrayRef<float> theirs,
                          size_t top, Tally &tally) {
    constexpr ptrdiff_t kRivals = 8;
    SmallVector<size_t> open;
    double mean = 0;
    double shift = 0;
    for (auto [index, value] : llvm::enumerate(theirs)) {
      if (value <= kMaskedBelow)
        continue;
      open.push_back(index);
      mean += value;
      shift += ours[index] - value;
      tally.divergence += std::exp(value) * (value - ours[index]);
    }
    auto count = static_cast<double>(open.size());
    for (size_t index : open) {
      tally.power += std::pow(theirs[index] - mean / count, 2);
      tally.error += std::pow(ours[index] - theirs[index] - shift / count, 2);
    }
    llvm::erase(open, top);
    ptrdiff_t numRivals = std::min(std::ssize(open), kRivals);
    std::ranges::partial_sort(
        open, open.begin() + numRivals, {},
        [&](size_t index) { return std::pair(-theirs[index], index); });
    for (size_t rival : ArrayRef(open).take_front(numRivals))
      tally.distance +=
          std::abs(ours[top] - ours[rival] - (theirs[top] - theirs[rival])) /
          static_cast<double>(numRivals);
  }

  /// Returns the mean lead of the top class, in the rows that have a rival.
  static double findUsualLead(ArrayRef<const Reading *> expected) {
    double sum = 0;
    double count = 0;
    for (const Reading *reading : expected)
      for (auto [row, top] : llvm::enumerate(reading->classes)) {
        ArrayRef<float> logs = getRow(*reading, row);
        float second = kMaskedBelow;
        for (auto [index, value] : llvm::enumerate(logs))
          if (std::cmp_not_equal(index, top))
            second = std::max(second, value);
        if (second > kMaskedBelow) {
          sum += logs[top] - second;
          ++count;
        }
      }
    return sum > 0 ? sum / count : HUGE_VAL;
  }

  /// A class that few rows have, such as an alarm, can vanish while nearly all
  /// rows agree.
  static void mindRareClasses(const Comparisons &runs, Figures &figures) {
    constexpr double kMaxRareShare = 0.2;
    constexpr double kLeastRows = 3, kEnoughRareRows = 16;
    // A class that covers less than this share of a map is too small to count.
    constexpr double kSpeck = 0.02;
    struct Counts {
      double rows = 0, lost = 0, gained = 0;
    };
    std::map<int64_t, Counts> counts;
    double rows = 0;
    for (auto [tally, reading] : llvm::zip_equal(runs.tallies, runs.expected))
      for (auto [ours, theirs] :
           llvm::zip_equal(tally.classes, reading->classes)) {
        ++rows;
        ++counts[theirs].rows;
        counts[theirs].lost += ours != theirs;
        counts[ours].gained += ours != theirs;
      }
    double slack = 1 + kSpeck * rows / static_cast<double>(runs.tallies.size());
    for (const auto &[index, own] : counts) {
      figures.lacksCases |=
          rows - own.rows < std::min(kEnoughRareRows, kMaxRareShare * rows);
      if (own.rows < kLeastRows || own.rows > kMaxRareShare * rows)
        continue;
      // One changed row may be chance, so it is not counted.
      double score =
          lossToScore((std::max(own.lost, own.gained) - 1) / (own.rows + slack),
                      kGoodClassChange, kPoorClassChange);
      if (score >= std::min(figures.score, kGoodScore))
        continue;
      figures.score = score;
      figures.aside = llvm::formatv(
          ", but class {0} loses {1:f0} of its {2:f0} rows and gains {3:f0}",
          index, own.lost, own.rows, own.gained);
    }
  }

  ClassLayout layout;
};

} // namespace

std::unique_ptr<Measure> quantopt::measureClasses(ClassLayout layout) {
  return std::make_unique<Classes>(layout);
}
