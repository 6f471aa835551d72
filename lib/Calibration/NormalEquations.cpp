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

void NormalEquations::settle(int64_t first, int64_t count, Visitor round,
                             int64_t runLength, Visitor foresee) {
  int64_t step = runLength != 0 ? runLength : kBlock;
  int64_t block = llvm::divideCeilSigned(kBlock, step) * step;
  int64_t column = depth + first;
  std::vector<float> changes(block * count);
  for (int64_t end = depth; end > 0; end -= block) {
    int64_t begin = std::max<int64_t>(end - block, 0);
    auto getChanges = [&](int64_t from, int64_t to) {
      return llvm::MutableArrayRef(changes).slice((from - begin) * count,
                                                  (to - from) * count);
    };
    // Subtracts the effect of the changes of the inputs from `from` up to `to`
    // from some rows of Y.
    auto subtract = [&](int64_t row, int64_t rows, int64_t from, int64_t to) {
      addProduct({at(row, from), width}, {getChanges(from, to).data(), count},
                 rows, count, to - from, -1, at(row, column), width);
    };
    auto solve = [&](int64_t k, int64_t runEnd) {
      llvm::MutableArrayRef<float> change = getChanges(k, k + 1);
      std::copy_n(at(k, column), count, change.begin());
      for (int64_t later = k + 1; later < runEnd; ++later)
        std::transform(change.begin(), change.end(),
                       getChanges(later, later + 1).begin(), change.begin(),
                       [factor = *at(k, later)](float sum, float made) {
                         return sum - factor * made;
                       });
      for (float pivot = *at(k, k); float &value : change)
        value /= pivot;
      return change;
    };
    for (int64_t runEnd = end; runEnd > begin; runEnd -= step) {
      int64_t run = std::max(runEnd - step, begin);
      subtract(run, runEnd - run, runEnd, end);
      if (runLength != 0) {
        for (int64_t k = runEnd; k-- > run;)
          std::ignore = solve(k, runEnd);
        foresee(run, getChanges(run, runEnd));
      }
      for (int64_t k = runEnd; k-- > run;)
        round(k, solve(k, runEnd));
    }
    subtract(0, begin, begin, end);
  }
}

std::vector<int64_t> quantopt::orderByPower(ArrayRef<float> powers) {
  std::vector<int64_t> order(powers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](int64_t k) { return std::pair(powers[k], k); });
  return order;
}
