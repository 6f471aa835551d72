//===- PackedGrid.cpp - Integers in packed blocks -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/PackedGrid.h"

#include "quantopt/Support/Parallel.h"

#include "llvm/ADT/Sequence.h"
#include <array>
#include <bit>
#include <cmath>

using namespace quantopt;

/// Returns the next f16 away from zero, so that a scale still covers its block.
static float roundUpToHalf(float scale) {
  auto half = static_cast<Half>(scale);
  auto bits = std::bit_cast<uint16_t>(half);
  bits += std::abs(static_cast<float>(half)) < std::abs(scale);
  return std::bit_cast<Half>(bits);
}

PackedGrid::PackedGrid(WeightMatrix weights, EncodedTensor whole,
                       int64_t firstRow, bool searchesScales, float leastScale)
    : Grid(std::move(weights)), whole(whole), firstRow(firstRow),
      blockSize(whole.encoding.block.blockSize),
      blocksPerRow(whole.parts[1].getShape()[1]),
      searchesScales(searchesScales && whole.encoding.element.bits < 8),
      leastScale(leastScale),
      top(static_cast<float>(whole.encoding.element.getMax())),
      blocks(this->weights.rows * blocksPerRow),
      numbers(blocks.size() * blockSize) {}

/// Returns the parameters that cover `share` of a range.
PackedGrid::Block PackedGrid::cover(float min, float max, float share) const {
  if (whole.encoding.offset == Encoding::Offset::ZeroPoint) {
    float scale = std::max((max - min) / top * share, leastScale);
    return {scale, roundWithin(top / 2 - (min + max) / 2 / scale, 0, top)};
  }
  float middle = (top + 1) / 2;
  float peak = std::max(max, -min);
  if (whole.encoding.element.bits == 8)
    return {std::max(peak / (top - middle), leastScale), middle};
  // There is one more number below the middle than above it, and the sign of
  // the scale puts the peak on that side.
  return {
      std::copysign(std::max(peak / middle * share, leastScale), -(min + max)),
      middle};
}

/// Refits the scale by least squares to the numbers that the values round to.
/// Returns how much of the values' weighted power those numbers explain.
float PackedGrid::refit(Block &block, ArrayRef<float> values,
                        ArrayRef<float> importance) const {
  // Fixed lanes give the same sums on every CPU.
  constexpr size_t kLanes = 8;
  std::array<float, kLanes> products{}, squares{};
  float inverse = 1 / block.scale;
  for (size_t first = 0; first < values.size(); first += kLanes)
    for (size_t lane = 0; lane < kLanes; ++lane) {
      float value = values.data()[first + lane] * inverse;
      float step = roundWithin(value, -block.zero, top - block.zero);
      float weighted = importance.data()[first + lane] * step;
      products[lane] += weighted * value;
      squares[lane] += weighted * step;
    }
  float product = llvm::sum_of(products);
  float square = llvm::sum_of(squares);
  if (!(square > 0))
    return 0;
  block.scale *= product / square;
  return block.scale * block.scale * square;
}

PackedGrid::Block PackedGrid::chooseBlock(ArrayRef<float> values,
                                          ArrayRef<float> importance) const {
  // The search tries these shares of the range. With 8 bits, none would gain.
  static constexpr float kShares[] = {1.12F, 1.08F, 1.04F, 1,     0.97F,
                                      0.94F, 0.91F, 0.88F, 0.84F, 0.8F};
  float min = 0;
  float max = 0;
  for (float value : values) {
    min = std::min(min, value);
    max = std::max(max, value);
  }
  Block best = cover(min, max, 1);
  if (!searchesScales)
    return best;
  float most = 0;
  for (float share : kShares) {
    Block block = cover(min, max, share);
    if (float gain = refit(block, values, importance);
        gain > most && std::abs(block.scale) >= leastScale)
      std::tie(most, best) = std::tie(gain, block);
  }
  return best;
}

void PackedGrid::choose(ArrayRef<float> importance) {
  int64_t length = blocksPerRow * blockSize;
  shares = importance;
  shares.resize(length, 1);
  shareRange(weights.rows, length, [&](int64_t first, int64_t end) {
    std::vector<float> values(length);
    for (int64_t row = first; row < end; ++row) {
      std::copy_n(weights.getRow(row), weights.depth, values.begin());
      Block *block = &blocks[row * blocksPerRow];
      for (int64_t at = 0; at < length; at += blockSize, ++block)
        chooseAgain(row, at, &values[at]);
      // The padding of a short last block stands for zero.
      std::fill_n(numbers.begin() + row * length + weights.depth,
                  length - weights.depth, static_cast<uint8_t>(block[-1].zero));
    }
  });
}

int64_t PackedGrid::getRunLength() const {
  return searchesScales && weights.depth % blockSize == 0 ? blockSize : 0;
}

void PackedGrid::chooseAgain(int64_t row, int64_t column, const float *values) {
  Block &block = blocks[row * blocksPerRow + column / blockSize];
  block = chooseBlock(ArrayRef(values, blockSize),
                      ArrayRef(shares).slice(column, blockSize));
  if (whole.encoding.scaleType == ElementType::F16)
    block.scale = roundUpToHalf(block.scale);
}

float PackedGrid::round(int64_t row, int64_t column, float value) {
  // This runs for each weight, and a division of 64 bits is slow.
  auto block = static_cast<uint32_t>(column) / static_cast<uint32_t>(blockSize);
  auto [scale, zero] = blocks[row * blocksPerRow + block];
  float number = roundWithin(value / scale + zero, 0, top);
  numbers[row * blocksPerRow * blockSize + column] =
      static_cast<uint8_t>(number);
  return (number - zero) * scale;
}

void PackedGrid::roundAll() {
  uint8_t *to = numbers.data();
  const Block *block = blocks.data();
  for (int64_t row : llvm::seq(weights.rows))
    for (int64_t at = 0; at < weights.depth; at += blockSize, to += blockSize) {
      auto [scale, zero] = *block++;
      const float *values = weights.getRow(row) + at;
      std::transform(values, values + std::min(blockSize, weights.depth - at),
                     to, [inverse = 1 / scale, zero, top = top](float value) {
                       return static_cast<uint8_t>(
                           roundWithin(value * inverse + zero, 0, top));
                     });
    }
}

EncodedTensor PackedGrid::pack() const {
  int64_t length = blocksPerRow * blockSize;
  Tensor scales({ElementType::F32, {weights.rows, blocksPerRow}});
  float *scale = scales.getData<float>();
  for (int64_t row : llvm::seq(weights.rows)) {
    std::vector<uint8_t> zeroPoints;
    for (Block block :
         ArrayRef(blocks).slice(row * blocksPerRow, blocksPerRow)) {
      *scale++ = block.scale;
      zeroPoints.push_back(static_cast<uint8_t>(block.zero));
    }
    whole.packRow(firstRow + row, ArrayRef(numbers).slice(row * length, length),
                  zeroPoints);
  }
  convertElements(scales, whole.borrowRows(firstRow, weights.rows).parts[1]);
  return whole;
}
