//===- SecondOrder.cpp - Rounds weights against samples -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/NormalEquations.h"
#include "quantopt/Calibration/WeightRounding.h"
#include "quantopt/Kernels/FloatLinear.h"
#include "llvm/ADT/Sequence.h"

using namespace quantopt;

/// Returns the mean of each column, and takes it off if `centers`.
static std::vector<double> findMeans(std::vector<float> &matrix, int64_t depth,
                                     bool centers) {
  std::vector<double> means(depth);
  int64_t count = std::ssize(matrix) / depth;
  for (int64_t row = 0; row < count; ++row)
    for (int64_t k = 0; k < depth; ++k)
      means[k] += matrix[row * depth + k];
  for (double &mean : means)
    mean /= static_cast<double>(count);
  for (int64_t row = 0; centers && row < count; ++row)
    for (int64_t k = 0; k < depth; ++k)
      matrix[row * depth + k] -= static_cast<float>(means[k]);
  return means;
}

static std::vector<float> findPowers(const std::vector<float> &matrix,
                                     int64_t depth) {
  std::vector<float> powers(depth);
  for (size_t at = 0; at < matrix.size(); at += depth)
    for (int64_t k = 0; k < depth; ++k)
      powers[k] += matrix[at + k] * matrix[at + k];
  return powers;
}

static void gatherMoments(NormalEquations &system, const LayerInputs &inputs,
                          ArrayRef<int64_t> order, const float *weights,
                          float correction) {
  constexpr int64_t kChunk = 512;
  int64_t depth = system.depth;
  int64_t count = std::ssize(inputs.actual) / depth;
  for (int64_t first = 0; first < count; first += kChunk) {
    int64_t size = std::min(kChunk, count - first);
    std::vector<float> rows(size * system.width), misses(size * depth);
    const float *actual = &inputs.actual[first * depth];
    for (int64_t at = 0; at < size * depth; ++at)
      misses[at] = inputs.reference[first * depth + at] - actual[at];
    for (int64_t row = 0; row < size; ++row)
      for (int64_t k = 0; k < depth; ++k)
        rows[row * system.width + k] = actual[row * depth + order[k]];
    addProduct({misses.data(), depth}, {weights, depth, /*isTransposed=*/true},
               size, system.width - depth, depth, correction, &rows[depth],
               system.width);
    system.addMoments(rows.data(), size, 0, 1 / static_cast<float>(count));
  }

  system.factorize(count);
}

void quantopt::roundSecondOrder(const WeightMatrix &weights, int64_t group,
                                LayerInputs inputs, const QuantParams &params,
                                unsigned threads,
                                llvm::MutableArrayRef<float> steps,
                                llvm::MutableArrayRef<float> shifts) {
  int64_t depth = weights.depth;
  int64_t outputs = weights.groupRows;
  const float *values = &weights.values[group * outputs * depth];
  std::vector<double> actualMeans =
      findMeans(inputs.actual, depth, !shifts.empty());
  std::vector<double> referenceMeans =
      findMeans(inputs.reference, depth, !shifts.empty());
  std::vector<int64_t> order = orderByPower(findPowers(inputs.actual, depth));
  NormalEquations system(depth, outputs, threads);
  // Against rounded activations, least squares shrinks the weights, which
  // compounds over the layers. Coarse weights leave errors that it can undo.
  gatherMoments(system, inputs, order, values,
                params.type.bits <= 4 ? 1 : 0.5F);

  std::vector<double> sums(outputs);
  system.settle([&](int64_t k, llvm::MutableArrayRef<float> changes) {
    for (int64_t output = 0; output < outputs; ++output) {
      int64_t row = group * outputs + output;
      size_t index = weights.getScaleIndex(row, order[k], params);
      float value = values[output * depth + order[k]];
      int64_t stored = params.quantize(value + changes[output], index);
      steps[row * depth + order[k]] =
          static_cast<float>(stored - params.zeroPoints[index]);
      changes[output] = params.dequantize(stored, index) - value;
      sums[output] += referenceMeans[order[k]] * value -
                      actualMeans[order[k]] * params.dequantize(stored, index);
    }
  });
  if (!shifts.empty())
    llvm::copy(sums, shifts.begin() + group * outputs);
}
