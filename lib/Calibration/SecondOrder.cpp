//===- SecondOrder.cpp - Rounds weights against samples -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// With H = R'R the moments of the inputs, and G their moments with the error
// that the inputs already cause, the error of a change E in the weights is
// |R E - Y|^2, where R'Y = G. R is triangular, so the last row of E settles
// first, and each one above makes up for those below it.

#include "quantopt/Calibration/WeightRounding.h"
#include "quantopt/Kernels/FloatLinear.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <numeric>

using namespace quantopt;

static constexpr int64_t kBlock = 64;

namespace {
/// `[H | G]`, which becomes `[R | Y]`.
class System {
public:
  System(int64_t depth, int64_t outputs, unsigned threads)
      : depth(depth), width(depth + outputs), threads(threads),
        values(depth * width) {}

  float *at(int64_t row, int64_t column) {
    return &values[row * width + column];
  }

  /// Adds `factor * A'B` to the part from row and column `first`, above the
  /// diagonal. `A` and `B` are the same `count` rows, as wide as this is.
  void addMoments(const float *rows, int64_t count, int64_t first,
                  float factor) {
    // Tiles of one size keep the sums the same for any number of threads.
    constexpr int64_t kTile = 256;
    size_t numTiles = llvm::divideCeil(width - first, kTile);
    forEachInParallel(numTiles, threads, [&](size_t tile, unsigned) {
      int64_t begin = first + static_cast<int64_t>(numTiles - 1 - tile) * kTile;
      int64_t end = std::min(begin + kTile, width);
      addProduct({rows + first, width, /*isTransposed=*/true},
                 {rows + begin, width}, std::min(end, depth) - first,
                 end - begin, count, factor, at(first, begin), width);
    });
  }

  void factorize(float leastPivot) {
    for (int64_t first = 0; first < depth; first += kBlock) {
      int64_t end = std::min(first + kBlock, depth);
      for (int64_t k = first; k < end; ++k) {
        if (k > first)
          addProduct({at(first, k), width, true}, {at(first, k), width}, 1,
                     width - k, k - first, -1, at(k, k), width);
        float root = std::sqrt(std::max(*at(k, k), leastPivot));
        for (float &value : llvm::MutableArrayRef(at(k, k), width - k))
          value /= root;
        *at(k, k) = root;
      }
      if (end < depth)
        addMoments(at(first, 0), end - first, end, -1);
    }
  }

  const int64_t depth, width;

private:
  unsigned threads;
  std::vector<float> values;
};
} // namespace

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

/// The strongest inputs go last, and so are rounded first.
static std::vector<int64_t> orderByPower(const std::vector<float> &matrix,
                                         int64_t depth) {
  std::vector<float> powers(depth);
  for (size_t at = 0; at < matrix.size(); at += depth)
    for (int64_t k = 0; k < depth; ++k)
      powers[k] += matrix[at + k] * matrix[at + k];
  std::vector<int64_t> order(depth);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t k) { return std::pair(powers[k], k); });
  return order;
}

static void gatherMoments(System &system, const LayerInputs &inputs,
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

  // With few observations, most of the correlations are chance.
  float mean = std::numeric_limits<float>::min();
  for (int64_t k = 0; k < depth; ++k)
    mean += *system.at(k, k) / static_cast<float>(depth);
  float doubt =
      0.05F + 0.25F * static_cast<float>(depth) / static_cast<float>(count);
  for (int64_t k = 0; k < depth; ++k)
    *system.at(k, k) += doubt * std::lerp(*system.at(k, k), mean, 0.5F);
  system.factorize(mean * doubt / 4);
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
  std::vector<int64_t> order = orderByPower(inputs.actual, depth);
  System system(depth, outputs, threads);
  // Against rounded activations, least squares shrinks the weights, which
  // compounds over the layers. Coarse weights leave errors that it can undo.
  gatherMoments(system, inputs, order, values,
                params.type.bits <= 4 ? 1 : 0.5F);

  std::vector<float> changes(kBlock * outputs);
  std::vector<double> sums(outputs);
  for (int64_t end = depth; end > 0; end -= kBlock) {
    int64_t first = std::max<int64_t>(end - kBlock, 0);
    for (int64_t k = end; k-- > first;) {
      float *change = &changes[(k - first) * outputs];
      if (k + 1 < end)
        addProduct({system.at(k, k + 1), system.width},
                   {change + outputs, outputs}, 1, outputs, end - k - 1, -1,
                   system.at(k, depth), system.width);
      for (int64_t output = 0; output < outputs; ++output) {
        int64_t row = group * outputs + output;
        size_t index = weights.getScaleIndex(row, order[k], params);
        float value = values[output * depth + order[k]];
        int64_t stored = params.quantize(
            value + *system.at(k, depth + output) / *system.at(k, k), index);
        steps[row * depth + order[k]] =
            static_cast<float>(stored - params.zeroPoints[index]);
        change[output] = params.dequantize(stored, index) - value;
        sums[output] +=
            referenceMeans[order[k]] * value -
            actualMeans[order[k]] * params.dequantize(stored, index);
      }
    }
    if (first > 0)
      addProduct({system.at(0, first), system.width}, {changes.data(), outputs},
                 first, outputs, end - first, -1, system.at(0, depth),
                 system.width);
  }
  if (!shifts.empty())
    llvm::copy(sums, shifts.begin() + group * outputs);
}
