//===- BlockRounding.cpp - Weights in packed blocks -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/BlockRounding.h"

#include "quantopt/Kernels/FloatLinear.h"
#include "quantopt/Support/Parallel.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"
#include <array>
#include <cmath>

using namespace quantopt;

void InputMoments::add(const Tensor &actual, const Tensor &reference) {
  constexpr int64_t kChunk = 512;
  int64_t depth = sums.depth;
  int64_t total = actual.getNumElements() / depth;
  for (int64_t first = 0; first < total; first += kChunk) {
    int64_t size = std::min(kChunk, total - first);
    std::vector<float> rows(size * sums.width);
    for (int64_t row = 0; row < size; ++row) {
      const float *ours = actual.getData<float>() + (first + row) * depth;
      const float *theirs = reference.getData<float>() + (first + row) * depth;
      float *to = &rows[row * sums.width];
      for (int64_t k = 0; k < depth; ++k)
        if (float miss = theirs[k] - ours[k]; std::isfinite(miss))
          std::tie(to[k], to[depth + k]) = std::pair(ours[k], miss);
    }
    sums.addMoments(rows.data(), size, 0, 1);
  }
  count += total;
}

/// The nearest whole number within bounds, in a form that vectorises.
static float roundWithin(float x, float min, float max) {
  constexpr float kShift = 3 << 22;
  x = x > min ? x : min;
  return (x < max ? x : max) + kShift - kShift;
}

namespace {

/// The values that the numbers of one block stand for.
struct Grid {
  float scale, zero;
};

} // namespace

/// Moves the scale to where it suits the steps that it gives. Returns by how
/// much those then lessen the weighted squares of the values.
static float refit(Grid &grid, ArrayRef<float> values, ArrayRef<float> powers,
                   float top) {
  // Fixed lanes give the same sums on every CPU.
  constexpr size_t kLanes = 8;
  std::array<float, kLanes> products{}, squares{};
  float inverse = 1 / grid.scale;
  for (size_t first = 0; first < values.size(); first += kLanes)
    for (size_t lane = 0; lane < kLanes; ++lane) {
      float value = values.data()[first + lane] * inverse;
      float step = roundWithin(value, -grid.zero, top - grid.zero);
      float weighted = powers.data()[first + lane] * step;
      products[lane] += weighted * value;
      squares[lane] += weighted * step;
    }
  float product = llvm::sum_of(products);
  float square = llvm::sum_of(squares);
  if (!(square > 0))
    return 0;
  grid.scale *= product / square;
  return grid.scale * grid.scale * square;
}

std::vector<uint8_t> BlockRounder::chooseGrids(ArrayRef<float> row,
                                               ArrayRef<float> given,
                                               int64_t index) const {
  // Of the range. Only few bits gain by clipping.
  static constexpr float kShares[] = {1.12F, 1.08F, 1.04F, 1,     0.97F,
                                      0.94F, 0.91F, 0.88F, 0.84F, 0.8F};
  int64_t size = packed.encoding.block.blockSize;
  auto top = static_cast<float>((1 << packed.encoding.element.bits) - 1);
  float middle = (top + 1) / 2;
  std::vector<float> values = row;
  values.resize(packed.parts[1].getShape()[1] * size);
  std::vector<float> powers = given;
  powers.resize(values.size(), 1);

  std::vector<uint8_t> zeros;
  for (int64_t block : llvm::seq(packed.parts[1].getShape()[1])) {
    ArrayRef<float> own = ArrayRef(values).slice(block * size, size);
    float min = 0;
    float max = 0;
    for (float value : own) {
      min = std::min(min, value);
      max = std::max(max, value);
    }
    auto cover = [&](float share) -> Grid {
      if (packed.parts.size() == 2 && packed.encoding.element.bits == 8)
        return {std::max(std::max(max, -min) / (top - middle), leastScale),
                middle};
      // There is one step more below zero, which the sign of the scale gives to
      // the peak.
      if (packed.parts.size() == 2)
        return {std::copysign(
                    std::max(std::max(max, -min) / middle * share, leastScale),
                    -(min + max)),
                middle};
      float scale = std::max((max - min) / top * share, leastScale);
      return {scale, roundWithin(top / 2 - (min + max) / 2 / scale, 0, top)};
    };
    Grid best = cover(1);
    float most = 0;
    for (float share : searchesScales &&packed.encoding.element.bits < 8
                           ? ArrayRef(kShares)
                           : ArrayRef<float>()) {
      Grid grid = cover(share);
      if (float gain =
              refit(grid, own, ArrayRef(powers).slice(block * size, size), top);
          gain > most && std::abs(grid.scale) >= leastScale)
        std::tie(most, best) = std::tie(gain, grid);
    }
    packed.parts[1]
        .getData<float>()[index * packed.parts[1].getShape()[1] + block] =
        best.scale;
    zeros.push_back(static_cast<uint8_t>(best.zero));
  }
  return zeros;
}

void BlockRounder::round(const Tensor &rows, int64_t first,
                         ArrayRef<float> powers) const {
  int64_t depth = rows.getShape()[1];
  int64_t size = packed.encoding.block.blockSize;
  int64_t numBlocks = packed.parts[1].getShape()[1];
  auto top = static_cast<float>((1 << packed.encoding.element.bits) - 1);
  std::vector<uint8_t> numbers(numBlocks * size);
  for (int64_t row : llvm::seq(rows.getShape()[0])) {
    const float *values = rows.getData<float>() + row * depth;
    std::vector<uint8_t> zeros =
        chooseGrids(ArrayRef(values, depth), powers, first + row);
    for (int64_t block : llvm::seq(numBlocks)) {
      float inverse =
          1 /
          packed.parts[1].getData<float>()[(first + row) * numBlocks + block];
      float zero = zeros[block];
      uint8_t *to = numbers.data();
      int64_t end = std::min((block + 1) * size, depth);
      for (int64_t k = block * size; k < end; ++k)
        to[k] = static_cast<uint8_t>(
            roundWithin(values[k] * inverse + zero, 0, top));
      std::fill(to + end, to + (block + 1) * size, zeros[block]);
    }
    packed.packRow(first + row, numbers, zeros);
  }
}

void BlockRounder::fit(const Tensor &rows, int64_t first,
                       const InputMoments &moments) const {
  constexpr int64_t kTile = 256;
  const NormalEquations &sums = moments.sums;
  const float *values = rows.getData<float>();
  int64_t depth = sums.depth;
  int64_t outputs = rows.getShape()[0];
  std::vector<float> powers(depth);
  for (auto [k, power] : llvm::enumerate(powers))
    power = *sums.at(static_cast<int64_t>(k), static_cast<int64_t>(k));
  std::vector<int64_t> order = orderByPower(powers);

  NormalEquations system(depth, outputs, moments.threads);
  float share = 1 / static_cast<float>(moments.count);
  forEachInParallel(
      llvm::divideCeil(depth, kTile), moments.threads,
      [&](size_t tile, unsigned) {
        int64_t begin = static_cast<int64_t>(tile) * kTile;
        int64_t end = std::min(begin + kTile, depth);
        std::vector<float> misses;
        for (int64_t i = begin; i < end; ++i) {
          for (int64_t j = i; j < depth; ++j)
            *system.at(i, j) = share * *sums.at(std::min(order[i], order[j]),
                                                std::max(order[i], order[j]));
          llvm::append_range(misses, ArrayRef(sums.at(order[i], depth), depth));
        }
        addProduct({misses.data(), depth},
                   {values, depth, /*isTransposed=*/true}, end - begin, outputs,
                   depth, share, system.at(begin, depth), system.width);
      });
  system.factorize(moments.count);

  // An error counts only as far as the other inputs cannot make up for it.
  for (int64_t k : llvm::seq(depth))
    powers[order[k]] = *system.at(k, k) * *system.at(k, k);
  int64_t size = packed.encoding.block.blockSize;
  int64_t numBlocks = packed.parts[1].getShape()[1];
  std::vector<std::vector<uint8_t>> zeros(outputs), numbers(outputs);
  forEachInParallel(outputs, moments.threads, [&](size_t row, unsigned) {
    zeros[row] = chooseGrids(ArrayRef(values + row * depth, depth), powers,
                             first + static_cast<int64_t>(row));
    numbers[row].assign(numBlocks * size, zeros[row].back());
  });

  auto top = static_cast<float>((1 << packed.encoding.element.bits) - 1);
  const float *scales = packed.parts[1].getData<float>() + first * numBlocks;
  system.settle([&](int64_t k, llvm::MutableArrayRef<float> changes) {
    int64_t column = order[k];
    int64_t block = column / size;
    for (auto [row, change] : llvm::enumerate(changes)) {
      float value = values[row * depth + column];
      float scale = scales[row * numBlocks + block];
      float zero = zeros[row][block];
      float number = roundWithin((value + change) / scale + zero, 0, top);
      numbers[row][column] = static_cast<uint8_t>(number);
      change = (number - zero) * scale - value;
    }
  });
  for (int64_t row : llvm::seq(outputs))
    packed.packRow(first + row, numbers[row], zeros[row]);
}
