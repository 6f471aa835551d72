//===- RangeSearch.cpp - Percentiles and least-error searches -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Methods.h"

#include <cmath>

using namespace quantopt;

BinGrid::BinGrid(const MethodInput &input)
    : isSymmetric(input.scheme.isSymmetric()),
      numBins(std::max<int64_t>(input.config.histogram.numBins, 1)),
      numSearch(std::max<int64_t>(input.config.histogram.numSearch, 1)) {
  Range range = input.statistics.getRange().withZero();
  low = isSymmetric ? 0 : range.min;
  high = isSymmetric ? range.getMagnitude() : range.max;
}

double BinGrid::getEdge(int64_t index) const {
  return std::lerp(low, high,
                   static_cast<double>(index) / static_cast<double>(numBins));
}

double BinGrid::locate(double value) const {
  auto bins = static_cast<double>(numBins);
  return high == low
             ? 0
             : std::clamp((value - low) / (high - low) * bins, 0.0, bins);
}

Range BinGrid::getRange(int64_t first, int64_t end) const {
  auto max = static_cast<float>(getEdge(end));
  return {isSymmetric ? -max : static_cast<float>(getEdge(first)), max};
}

Range BinGrid::search(llvm::function_ref<double(int64_t, int64_t)> cost) const {
  int64_t first = 0;
  int64_t end = numBins;
  if (high == low)
    return getRange(first, end);
  double best = cost(first, end);

  // Moves `bound` to the best of the edges from `outer` towards `inner`.
  auto improve = [&](int64_t &bound, int64_t outer, double inner) {
    int64_t chosen = bound;
    int64_t start = bound;
    double span = inner - static_cast<double>(outer);
    int64_t tries = std::min(numSearch, static_cast<int64_t>(std::abs(span)));
    for (int64_t i = 0; i < tries; ++i) {
      bound = outer + static_cast<int64_t>(span * static_cast<double>(i) /
                                           static_cast<double>(tries));
      if (double candidate = cost(first, end); candidate < best) {
        best = candidate;
        chosen = bound;
      }
    }
    bound = chosen;
    return chosen != start;
  };

  // The two ends hardly interact, so improving them in turn soon converges.
  constexpr int kMaxRounds = 4;
  double zero = locate(0);
  improve(end, numBins, zero);
  for (int round = 0; round < kMaxRounds; ++round)
    if (!improve(first, 0, zero) || !improve(end, numBins, zero))
      break;
  return getRange(first, end);
}

static Range findPercentiles(const MethodInput &input, double fraction) {
  Distribution values(input.statistics);
  if (input.scheme.isSymmetric()) {
    auto magnitude = static_cast<float>(values.getMagnitudeQuantile(fraction));
    // A sparse tensor would otherwise lose all that is not zero.
    return magnitude > 0 ? Range{-magnitude, magnitude} : values.getRange();
  }
  Range range{static_cast<float>(values.getQuantile(1 - fraction)),
              static_cast<float>(values.getQuantile(fraction))};
  return range.getMagnitude() > 0 && !range.isEmpty() ? range
                                                      : values.getRange();
}

Range quantopt::findPercentileRange(const MethodInput &input) {
  return findPercentiles(input, input.config.maxPercentile);
}

Range quantopt::findBinnedPercentileRange(const MethodInput &input) {
  Range range = findPercentiles(input, input.config.histogram.percentile);
  BinGrid grid(input);
  double max = input.scheme.isSymmetric() ? range.getMagnitude() : range.max;
  return grid.getRange(static_cast<int64_t>(std::floor(grid.locate(range.min))),
                       static_cast<int64_t>(std::ceil(grid.locate(max))));
}

namespace {

/// The values that a candidate range really gives, once its zero point is
/// rounded.
struct Levels {
  Levels(const MethodInput &input, Range range) {
    QuantParams params =
        input.scheme.computeQParams(range, input.config.scaleMin);
    step = params.scales[0];
    low = params.dequantize(params.type.getMin());
    high = params.dequantize(params.type.getMax());
  }

  /// The mean squared error of rounding values that are spread evenly.
  double getRoundingError() const { return step * step / 12; }

  double low, high, step;
};

} // namespace

/// Finds the range of least error, where clipping counts `clipWeight` times.
static Range findLeastWeightedErrorRange(const MethodInput &input,
                                         double clipWeight) {
  Distribution values(input.statistics);
  BinGrid grid(input);
  return grid.search([&](int64_t first, int64_t end) {
    Levels levels(input, grid.getRange(first, end));
    // What rounds to either end or to zero is not spread evenly, and may be
    // most of the tensor.
    double half = levels.step / 2;
    Distribution::Moments below = values.getBelow(levels.low + half);
    Distribution::Moments above = values.getAbove(levels.high - half);
    Distribution::Moments nearZero;
    if (levels.low < 0 && levels.high > 0)
      nearZero = values.getBelow(half) - values.getBelow(-half);
    double rounded = (values.getAll() - below - above - nearZero).count;
    double clipped = clipWeight == 1 ? 0
                                     : values.getBelow(levels.low - half)
                                               .getSquaredDistance(levels.low) +
                                           values.getAbove(levels.high + half)
                                               .getSquaredDistance(levels.high);
    return (clipWeight - 1) * clipped + below.getSquaredDistance(levels.low) +
           above.getSquaredDistance(levels.high) + nearZero.sumOfSquares +
           rounded * levels.getRoundingError();
  });
}

Range quantopt::findLeastErrorRange(const MethodInput &input) {
  return findLeastWeightedErrorRange(input, 1);
}

Range quantopt::findHeadroomRange(const MethodInput &input) {
  // With steps this fine, any clipping would dominate the error, and the
  // histogram is too coarse to measure it.
  if (input.scheme.qType.bits > 8)
    return input.statistics.getRange();
  // Clipping weighs more than rounding, since it hits the values that matter
  // most, and its errors do not cancel.
  constexpr double kClipWeight = 16;
  CalibrationConfig coarse = input.config;
  coarse.histogram.numSearch = 48;
  return findLeastWeightedErrorRange({input.statistics, input.scheme, coarse},
                                     kClipWeight);
}

static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Range quantopt::findLeastSigmoidErrorRange(const MethodInput &input) {
  struct Point {
    double x, y, count;
  };
  Distribution values(input.statistics);
  std::vector<Point> points;
  for (auto [low, high, count] : values.getBins())
    points.push_back({(low + high) / 2, sigmoid((low + high) / 2), count});

  BinGrid grid(input);
  return grid.search([&](int64_t first, int64_t end) {
    Levels levels(input, grid.getRange(first, end));
    double floor = sigmoid(levels.low);
    double ceiling = sigmoid(levels.high);
    double error = 0;
    for (auto [x, y, count] : points) {
      double clipped = y - std::clamp(y, floor, ceiling);
      double slope = y * (1 - y);
      bool isInside = x >= levels.low && x <= levels.high;
      error += count * (isInside ? slope * slope * levels.getRoundingError()
                                 : clipped * clipped);
    }
    return error;
  });
}
