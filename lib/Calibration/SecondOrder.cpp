//===- SecondOrder.cpp - Rounds weights against samples -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/NormalEquations.h"
#include "quantopt/Calibration/WeightRounding.h"
#include "quantopt/Kernels/FloatLinear.h"
#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/StridedLoop.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

using namespace quantopt;

/// Returns the mean of each column, and takes it off if `centers`.
static std::vector<double> findMeans(std::vector<float> &matrix, int64_t depth,
                                     bool centers) {
  std::vector<double> means(depth);
  int64_t count = std::ssize(matrix) / depth;
  shareRange(depth, count, [&](int64_t first, int64_t end) {
    std::vector<double> sums(end - first);
    for (int64_t row = 0; row < count; ++row)
      for (int64_t k = first; k < end; ++k)
        sums[k - first] += matrix[row * depth + k];
    for (int64_t k = first; k < end; ++k)
      means[k] = sums[k - first] / static_cast<double>(count);
  });
  std::vector<float> shifts(means.begin(), means.end());
  shareRange(centers ? count : 0, depth, [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row)
      for (int64_t k = 0; k < depth; ++k)
        matrix[row * depth + k] -= shifts[k];
  });
  return means;
}

static std::vector<float> findPowers(const std::vector<float> &matrix,
                                     int64_t depth) {
  std::vector<float> powers(depth);
  shareRange(depth, std::ssize(matrix) / depth,
             [&](int64_t first, int64_t end) {
               std::vector<float> sums(end - first);
               for (size_t at = 0; at < matrix.size(); at += depth)
                 for (int64_t k = first; k < end; ++k)
                   sums[k - first] += matrix[at + k] * matrix[at + k];
               llvm::copy(sums, powers.begin() + first);
             });
  return powers;
}

static void gatherMoments(NormalEquations &system, const LayerInputs &inputs,
                          ArrayRef<int64_t> order, const float *weights,
                          float correction) {
  // Threads prepare a chunk each, and then share the moments of them all.
  constexpr int64_t kChunk = 256;
  constexpr int64_t kChunksAtOnce = 4;
  int64_t depth = system.depth;
  int64_t count = std::ssize(inputs.actual) / depth;
  int64_t room = std::min(count, kChunk * kChunksAtOnce);
  std::vector<float> rows(room * system.width), misses(room * depth);
  for (int64_t first = 0; first < count; first += room) {
    int64_t size = std::min(room, count - first);
    const float *actual = &inputs.actual[first * depth];
    const float *reference = &inputs.reference[first * depth];
    auto prepare = [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * depth; at < end * depth; ++at)
        misses[at] = reference[at] - actual[at];
      for (int64_t row = begin; row < end; ++row) {
        float *to = &rows[row * system.width];
        for (int64_t k = 0; k < depth; ++k)
          to[k] = actual[row * depth + order[k]];
        std::fill(to + depth, to + system.width, 0);
      }
      addProduct({&misses[begin * depth], depth},
                 {weights, depth, /*isTransposed=*/true}, end - begin,
                 system.width - depth, depth, correction,
                 &rows[begin * system.width + depth], system.width);
    };
    shareRange(llvm::divideCeilSigned(size, kChunk), kChunk * system.width,
               [&](int64_t chunk, int64_t end) {
                 for (; chunk < end; ++chunk)
                   prepare(chunk * kChunk,
                           std::min(size, (chunk + 1) * kChunk));
               });
    system.addMoments(rows.data(), size, 0, 1 / static_cast<float>(count));
  }
  system.factorize(count);
}

static void transpose(const float *from, int64_t rows, int64_t columns,
                      float *to) {
  TensorDesc desc{.shape = {rows, columns}};
  StridedCopy(desc.shape, desc.elementType, {{columns, 1}}, {{1, rows}})
      .run(Tensor::borrow(desc, from), Tensor::borrow(desc, to));
}

void quantopt::roundSecondOrder(const WeightMatrix &weights, int64_t group,
                                LayerInputs inputs, const QuantParams &params,
                                unsigned threads,
                                llvm::MutableArrayRef<float> steps,
                                llvm::MutableArrayRef<float> shifts) {
  ThreadShare share(getNumWorkers(threads, SIZE_MAX));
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

  // The weights of each input lie together, and turn into steps in place.
  std::vector<float> byInput(depth * outputs);
  transpose(values, outputs, depth, byInput.data());
  std::vector<double> sums(outputs);
  system.settle([&](int64_t k, llvm::MutableArrayRef<float> changes) {
    float *column = &byInput[order[k] * outputs];
    for (int64_t output = 0; output < outputs; ++output) {
      size_t index =
          weights.getScaleIndex(group * outputs + output, order[k], params);
      float value = column[output];
      int64_t stored = params.quantize(value + changes[output], index);
      column[output] = static_cast<float>(stored - params.zeroPoints[index]);
      changes[output] = params.dequantize(stored, index) - value;
      sums[output] += referenceMeans[order[k]] * value -
                      actualMeans[order[k]] * params.dequantize(stored, index);
    }
  });
  transpose(byInput.data(), depth, outputs, &steps[group * outputs * depth]);
  if (!shifts.empty())
    llvm::copy(sums, shifts.begin() + group * outputs);
}
