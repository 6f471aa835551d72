//===- UniformGrid.cpp - Integers with the parameters of a scheme ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/UniformGrid.h"

#include "quantopt/Kernels/Scan.h"
#include "quantopt/Support/StridedLoop.h"

#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace quantopt;

/// The correlation of the pixels under one filter.
static constexpr float kCorrelation = 0.6F;

namespace {
/// The steps from a zero point that a type allows.
struct Steps {
  Steps(const QuantParams &params, size_t index)
      : min(static_cast<float>(params.type.getMin() -
                               params.zeroPoints[index])),
        max(static_cast<float>(params.type.getMax() -
                               params.zeroPoints[index])) {}

  /// Rounds one filter into `steps`, so that the errors of its taps tend to
  /// cancel. Returns the expected squared error, in steps.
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

/// Copies elements from the layout of `filters` into rows, or back.
static Tensor rearrange(const Tensor &from, UniformGrid::Filters filters,
                        bool toRows) {
  if (!filters.isInputMajor)
    return from;
  Shape shape{filters.groups, filters.outputs, filters.inputs, filters.taps};
  StridedView rows{TensorDesc{.shape = shape}.getStrides()};
  StridedView stored = rows;
  stored.strides[1] = filters.taps;
  stored.strides[2] = filters.outputs * filters.taps;
  Tensor to(from.getDesc());
  StridedCopy(shape, from.getElementType(), toRows ? stored : rows,
              toRows ? rows : stored)
      .run(from, to);
  return to;
}

UniformGrid::UniformGrid(const Tensor &real, Filters filters,
                         QuantParams params, float leastScale)
    : Grid({filters.groups * filters.outputs, filters.inputs * filters.taps,
            filters.taps, filters.outputs,
            rearrange(real, filters, /*toRows=*/true)}),
      params(params), filters(filters), shape(real.getShape()),
      floors(params.scales.size(), leastScale), steps(real.getNumElements()) {
  // The taps of a transposed convolution may go to different pixels.
  if (!params.granularity.blockSize &&
      !(filters.isInputMajor && filters.taps > 1))
    return;
  Tensor indices(real.getDesc().with(ElementType::I32));
  params.granularity.forEachRun(
      indices.getDesc(), [&](const Granularity::Run &run) {
        for (int64_t i = 0; i < run.length; ++i)
          indices.getData<int32_t>()[run.offset + i] =
              static_cast<int32_t>(run.group + i * run.groupStride);
      });
  scaleIndices =
      rearrange(indices, filters, /*toRows=*/true).toVector<int32_t>();
}

/// Calls `visit(offset, length, input, scaleIndex)` for each run of `length`
/// taps, or for each weight if a filter spans several blocks.
template <typename Visit>
void UniformGrid::forEachFilter(int64_t length, Visit visit) const {
  if (!scaleIndices.empty())
    length = 1;
  for (int64_t row = 0; row < weights.rows; ++row) {
    int64_t first = weights.getFirstInput(row);
    size_t index = getScaleIndex(row, 0);
    for (int64_t input = 0, at = row * weights.depth;
         at < (row + 1) * weights.depth; ++input)
      for (int64_t tap = 0; tap < weights.taps; tap += length, at += length)
        visit(at, length, first + input,
              scaleIndices.empty() ? index : scaleIndices[at]);
  }
}

/// Calls `visit(offset, count, scaleIndex)` for runs of weights with one scale.
template <typename Visit>
void UniformGrid::forEachRun(Visit visit) const {
  for (int64_t row = 0; row < weights.rows; ++row)
    for (int64_t column = 0, count = scaleIndices.empty() ? weights.depth : 1;
         column < weights.depth; column += count)
      visit(row * weights.depth + column, count, getScaleIndex(row, column));
}

void UniformGrid::choose(ArrayRef<float> importance) {
  const float *values = weights.getRow(0);
  // With many bits clipping never pays, but if a scale has few weights, a
  // slightly larger scale may put them closer to its steps.
  bool clips = params.type.bits <= 4;
  constexpr int64_t kFew = 128;
  if (!clips && weights.rows * weights.depth > kFew * std::ssize(params.scales))
    return;
  size_t count = clips ? 16 : 32;
  auto getCandidate = [&](size_t index, size_t candidate) {
    float change = static_cast<float>(candidate) * (clips ? -0.04F : 0.004F);
    return std::max(params.scales[index] * (1 + change), floors[index]);
  };
  // These have a row for each scale, and a column for each candidate.
  std::vector<float> inverses(params.scales.size() * count);
  std::vector<float> errors(inverses.size());
  for (auto [at, inverse] : llvm::enumerate(inverses))
    inverse = 1 / getCandidate(at / count, at % count);
  std::vector<float> filter(weights.taps);
  forEachFilter(weights.taps, [&](int64_t at, int64_t length, int64_t input,
                                  size_t index) {
    Steps bounds(params, index);
    float weight = importance.empty() ? 1 : importance[input];
    const float *inverse = &inverses[index * count];
    float *__restrict sums = &errors[index * count];
    if (length == 1)
      for (size_t i = 0; i < count; ++i) {
        float exact = values[at] * inverse[i];
        float error = roundWithin(exact, bounds.min, bounds.max) - exact;
        sums[i] += error * error * weight;
      }
    else
      for (size_t i = 0; i < count; ++i)
        sums[i] +=
            bounds.roundFilter(values + at, length, inverse[i], filter.data()) *
            weight;
  });
  for (auto [index, scale] : llvm::enumerate(params.scales)) {
    float best = scale;
    float least = INFINITY;
    for (size_t candidate : llvm::seq(count)) {
      float tried = getCandidate(index, candidate);
      if (float error =
              errors[index * count + candidate] * std::pow(tried / scale, 2.0F);
          error < least)
        std::tie(least, best) = std::pair(error, tried);
    }
    scale = best;
  }
}

void UniformGrid::preventSaturation(ArrayRef<float> peaks, float share,
                                    bool mayPadTaps) {
  // Each of the two weights may round a whole step outwards.
  constexpr float kLimit = INT16_MAX - 2 * UINT8_MAX;
  int64_t inputs = weights.depth / weights.taps;
  std::vector<float> products(weights.depth + 1);
  std::vector<float> pairs(products.size() / 2), ones(pairs.size(), 1);
  for (int64_t row = 0; row < weights.rows; ++row) {
    const float *values = weights.getRow(row);
    const float *peak = &peaks[weights.getFirstInput(row)];
    for (int64_t tap = 0; tap < weights.taps; ++tap)
      for (int64_t input = 0; input < inputs; ++input)
        products[tap * inputs + input] =
            values[input * weights.taps + tap] * peak[input];
    for (size_t i = 0; i < pairs.size(); ++i)
      pairs[i] = std::abs(products[2 * i] + products[2 * i + 1]);
    float largest = findLargestProducts(pairs, ones, ones.size()).front();
    for (int64_t i = 0; mayPadTaps && i + 1 < weights.depth; ++i)
      if (i % inputs % 2 == 0 && i % inputs + 1 < inputs)
        largest = std::max(largest, std::abs(products[i] + products[i + 1]));
    size_t index = getScaleIndex(row, 0);
    floors[index] = std::max(floors[index], largest / kLimit / share);
  }
  for (auto [scale, floor] : llvm::zip_equal(params.scales, floors))
    scale = std::max(scale, floor);
}

float UniformGrid::round(int64_t row, int64_t column, float value) {
  size_t index = getScaleIndex(row, column);
  int64_t number = params.quantize(value, index);
  steps[row * weights.depth + column] =
      static_cast<float>(number - params.zeroPoints[index]);
  return params.dequantize(number, index);
}

void UniformGrid::roundAll() {
  int64_t length = balancesFilters ? weights.taps : 1;
  if (length > 1)
    return forEachFilter(
        length, [&](int64_t at, int64_t count, int64_t, size_t index) {
          Steps(params, index)
              .roundFilter(weights.getRow(0) + at, count,
                           1 / params.scales[index], &steps[at]);
        });
  forEachRun([&](int64_t first, int64_t count, size_t index) {
    const float *values = weights.getRow(0) + first;
    std::transform(values, values + count, &steps[first],
                   [bounds = Steps(params, index),
                    inverse = 1 / params.scales[index]](float value) {
                     return roundWithin(value * inverse, bounds.min,
                                        bounds.max);
                   });
  });
}

std::vector<float> UniformGrid::sumErrors(ArrayRef<double> inputs) const {
  std::vector<float> sums(weights.rows);
  std::vector<float> factors(weights.depth), errors(weights.depth);
  forEachRun([&](int64_t first, int64_t count, size_t index) {
    int64_t row = first / weights.depth;
    int64_t column = first % weights.depth;
    if (column == 0 && row % weights.groupRows == 0)
      for (auto [at, factor] : llvm::enumerate(factors))
        factor = static_cast<float>(
            inputs[weights.getFirstInput(row) + at / weights.taps]);
    const float *values = weights.getRow(0) + first;
    std::transform(values, values + count, &steps[first], errors.data(),
                   [scale = params.scales[index]](float value, float step) {
                     return value - step * scale;
                   });
    sums[row] += sumProducts(ArrayRef(errors).take_front(count),
                             ArrayRef(factors).slice(column, count));
  });
  return sums;
}

EncodedTensor UniformGrid::pack() const {
  Tensor numbers({params.type.getStorageType(), shape});
  dispatch(numbers.getElementType(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 2)
      forEachRun([&](int64_t first, int64_t count, size_t index) {
        std::transform(
            &steps[first], &steps[first] + count, numbers.getData<T>() + first,
            [zero = params.zeroPoints[index]](float step) {
              return static_cast<T>(static_cast<int32_t>(step) + zero);
            });
      });
  });
  return EncodedTensor::get(rearrange(numbers, filters, /*toRows=*/false),
                            params);
}
