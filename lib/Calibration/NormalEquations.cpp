//===- NormalEquations.cpp - Rounding by least squares --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/NormalEquations.h"

#include "quantopt/Kernels/FloatLinear.h"
#include "quantopt/Support/Parallel.h"

#include "llvm/Support/MathExtras.h"
#include <cmath>
#include <numeric>

using namespace quantopt;

static constexpr int64_t kBlock = 64;

void NormalEquations::addMoments(const float *rows, int64_t count,
                                 int64_t first, int64_t last, float factor) {
  // Tiles of one size keep the sums the same for any number of threads.
  constexpr int64_t kTile = 256;
  size_t numTiles = llvm::divideCeil(last - first, kTile);
  forEachInParallel(numTiles, threads, [&](size_t tile, unsigned) {
    int64_t begin = first + static_cast<int64_t>(numTiles - 1 - tile) * kTile;
    int64_t end = std::min(begin + kTile, last);
    addProduct({rows + first, width, /*isTransposed=*/true},
               {rows + begin, width}, std::min(end, depth) - first, end - begin,
               count, factor, at(first, begin), width);
  });
}

void NormalEquations::factorize(int64_t count, float caution, bool hasErrors) {
  // With few observations, most of the correlations are chance.
  float mean = std::numeric_limits<float>::min();
  for (int64_t k = 0; k < depth; ++k)
    mean += *at(k, k) / static_cast<float>(depth);
  float doubt = caution * (0.05F + 0.25F * static_cast<float>(depth) /
                                       static_cast<float>(count));
  for (int64_t k = 0; k < depth; ++k)
    *at(k, k) += doubt * std::lerp(*at(k, k), mean, 0.5F);

  int64_t last = hasErrors ? width : depth;
  float leastPivot = mean * doubt / 4;
  for (int64_t first = 0; first < depth; first += kBlock) {
    int64_t end = std::min(first + kBlock, depth);
    for (int64_t k = first; k < end; ++k) {
      if (k > first)
        addProduct({at(first, k), width, true}, {at(first, k), width}, 1,
                   last - k, k - first, -1, at(k, k), width);
      float root = std::sqrt(std::max(*at(k, k), leastPivot));
      for (float &value : llvm::MutableArrayRef(at(k, k), last - k))
        value /= root;
      *at(k, k) = root;
    }
    if (end < depth)
      addMoments(at(first, 0), end - first, end, last, -1);
  }
}

void NormalEquations::settle(
    llvm::function_ref<void(int64_t, llvm::MutableArrayRef<float>)> round) {
  int64_t outputs = width - depth;
  std::vector<float> changes(kBlock * outputs);
  for (int64_t end = depth; end > 0; end -= kBlock) {
    int64_t first = std::max<int64_t>(end - kBlock, 0);
    for (int64_t k = end; k-- > first;) {
      float *change = &changes[(k - first) * outputs];
      if (k + 1 < end)
        addProduct({at(k, k + 1), width}, {change + outputs, outputs}, 1,
                   outputs, end - k - 1, -1, at(k, depth), width);
      for (int64_t output = 0; output < outputs; ++output)
        change[output] = *at(k, depth + output) / *at(k, k);
      round(k, {change, static_cast<size_t>(outputs)});
    }
    if (first > 0)
      addProduct({at(0, first), width}, {changes.data(), outputs}, first,
                 outputs, end - first, -1, at(0, depth), width);
  }
}

std::vector<int64_t> quantopt::orderByPower(ArrayRef<float> powers) {
  std::vector<int64_t> order(powers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t k) { return std::pair(powers[k], k); });
  return order;
}
