//===- WeightRounding.cpp - Chooses scales and steps without samples ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/WeightRounding.h"

#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace quantopt;

/// The correlation of the pixels under one filter.
static constexpr float kCorrelation = 0.6F;

/// To nearest even, in a form that vectorises without SSE4.
static float roundSmall(float x) {
  constexpr float kShift = 3 << 22;
  return x + kShift - kShift;
}

namespace {
/// The steps from a zero point that a type allows.
struct Steps {
  Steps(const QuantParams &params, size_t index)
      : min(static_cast<float>(params.type.getMin() -
                               params.zeroPoints[index])),
        max(static_cast<float>(params.type.getMax() -
                               params.zeroPoints[index])) {}

  /// Returns the expected squared error, in steps.
  float roundFilter(const float *values, int64_t taps, float inverseScale,
                    float *steps) const {
    float sum = 0;
    float squares = 0;
    for (int64_t i = 0; i < taps; ++i) {
      steps[i] = roundSmall(std::clamp(values[i] * inverseScale, min, max));
      float error = steps[i] - values[i] * inverseScale;
      sum += error;
      squares += error * error;
    }
    while (taps > 1 && std::abs(sum) > 0.5F) {
      float sign = std::copysign(1.0F, sum);
      int64_t worst = 0;
      float most = 0;
      for (int64_t i = 0; i < taps; ++i)
        if (float error = (steps[i] - values[i] * inverseScale) * sign;
            error > most && steps[i] != (sign > 0 ? min : max)) {
          most = error;
          worst = i;
        }
      if (most == 0 || std::lerp(most, sum * sign, kCorrelation) <= 0.5F)
        break;
      steps[worst] -= sign;
      sum -= sign;
      squares += 1 - 2 * most;
    }
    return squares + kCorrelation * (sum * sum - squares);
  }

  float min, max;
};
} // namespace

/// Calls `visit(offset, length, input, scaleIndex)` for each filter, or for
/// each element if a filter spans several blocks.
template <typename Visit>
static void forEachFilter(const WeightMatrix &weights,
                          const QuantParams &params, Visit visit) {
  int64_t length = weights.scaleIndices.empty() ? weights.taps : 1;
  for (int64_t row = 0; row < weights.rows; ++row) {
    int64_t first = weights.getFirstInput(row);
    size_t index = weights.getScaleIndex(row, 0, params);
    for (int64_t input = 0, at = row * weights.depth;
         at < (row + 1) * weights.depth; ++input)
      for (int64_t tap = 0; tap < weights.taps; tap += length, at += length)
        visit(at, length, first + input,
              weights.scaleIndices.empty() ? index : weights.scaleIndices[at]);
  }
}

void quantopt::searchScales(const WeightMatrix &weights, ArrayRef<float> powers,
                            ArrayRef<float> floors, QuantParams &params) {
  // With many bits clipping never pays, but a few weights can land on steps.
  bool clips = params.type.bits <= 4;
  constexpr int64_t kFew = 128;
  if (!clips && weights.rows * weights.depth > kFew * std::ssize(params.scales))
    return;
  std::vector<float> start = params.scales;
  std::vector<float> least(start.size(), INFINITY);
  std::vector<float> steps(weights.taps);
  for (int candidate = 0; candidate < (clips ? 16 : 32); ++candidate) {
    std::vector<float> scales, inverses, errors(start.size());
    for (auto [scale, floor] : llvm::zip_equal(start, floors)) {
      scales.push_back(std::max(scale * (1 + static_cast<float>(candidate) *
                                                 (clips ? -0.04F : 0.004F)),
                                floor));
      inverses.push_back(1 / scales.back());
    }
    forEachFilter(weights, params,
                  [&](int64_t at, int64_t length, int64_t input, size_t index) {
                    errors[index] +=
                        Steps(params, index)
                            .roundFilter(&weights.values[at], length,
                                         inverses[index], steps.data()) *
                        (powers.empty() ? 1 : powers[input]);
                  });
    for (size_t index : llvm::seq(start.size()))
      if (float error =
              errors[index] * std::pow(scales[index] / start[index], 2.0F);
          error < least[index]) {
        least[index] = error;
        params.scales[index] = scales[index];
      }
  }
}

std::vector<float> quantopt::findUnsaturatedScales(const WeightMatrix &weights,
                                                   ArrayRef<float> peaks,
                                                   const QuantParams &params) {
  return findUnsaturatedScales(weights, peaks, params, /*mayPadTaps=*/false);
}

std::vector<float> quantopt::findUnsaturatedScales(const WeightMatrix &weights,
                                                   ArrayRef<float> peaks,
                                                   const QuantParams &params,
                                                   bool mayPadTaps) {
  // Each of the two weights may round a whole step outwards.
  constexpr float kLimit = INT16_MAX - 2 * UINT8_MAX;
  std::vector<float> scales(params.scales.size());
  int64_t inputs = weights.depth / weights.taps;
  std::vector<float> products(weights.depth + 1);
  for (int64_t row = 0; row < weights.rows; ++row) {
    const float *values = &weights.values[row * weights.depth];
    const float *peak = &peaks[weights.getFirstInput(row)];
    for (int64_t tap = 0; tap < weights.taps; ++tap)
      for (int64_t input = 0; input < inputs; ++input)
        products[tap * inputs + input] =
            values[input * weights.taps + tap] * peak[input];
    float largest = 0;
    for (int64_t i = 0; i < weights.depth; i += 2)
      largest = std::max(largest, std::abs(products[i] + products[i + 1]));
    for (int64_t i = 0; mayPadTaps && i + 1 < weights.depth; ++i)
      if (i % inputs % 2 == 0 && i % inputs + 1 < inputs)
        largest = std::max(largest, std::abs(products[i] + products[i + 1]));
    float &scale = scales[weights.getScaleIndex(row, 0, params)];
    scale = std::max(scale, largest / kLimit);
  }
  return scales;
}

std::vector<float> quantopt::roundFilters(const WeightMatrix &weights,
                                          const QuantParams &params) {
  std::vector<float> steps(weights.values.size());
  if (weights.taps == 1 && weights.scaleIndices.empty()) {
    for (int64_t row = 0; row < weights.rows; ++row) {
      size_t index = weights.getScaleIndex(row, 0, params);
      const float *values = &weights.values[row * weights.depth];
      std::transform(values, values + weights.depth,
                     &steps[row * weights.depth],
                     [bounds = Steps(params, index),
                      inverse = 1 / params.scales[index]](float value) {
                       return roundSmall(std::min(
                           std::max(value * inverse, bounds.min), bounds.max));
                     });
    }
    return steps;
  }
  forEachFilter(weights, params,
                [&](int64_t at, int64_t length, int64_t, size_t index) {
                  Steps(params, index)
                      .roundFilter(&weights.values[at], length,
                                   1 / params.scales[index], &steps[at]);
                });
  return steps;
}
