//===- BlockGrid.cpp - Weights in the formats of GGUF ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/BlockGrid.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace quantopt;

/// The weighted sums over one group, from which the error of any line follows
/// as long as the stored numbers stay the same.
struct BlockGrid::Sums {
  float weight, value, level, levelSquared, product;

  /// Leaves out the squares of the values, which no line changes.
  float getError(Line line) const {
    return line.scale * (line.scale * levelSquared - 2 * product) +
           line.min * (line.min * weight + 2 * (value - line.scale * level));
  }

  Line fitThroughZero() const {
    return {levelSquared > 0 ? product / levelSquared : 0};
  }

  Line fit() const {
    float spread = weight * levelSquared - level * level;
    float scale = spread > 0 ? (weight * product - level * value) / spread : 0;
    return {scale, (scale * level - value) / weight};
  }
};

static float invert(float scale) {
  return std::isnormal(scale) ? 1 / scale : 0;
}

static Half toFiniteHalf(float value) {
  constexpr float kLargest = 65504;
  return static_cast<Half>(std::clamp(value, -kLargest, kLargest));
}

BlockGrid::BlockGrid(WeightMatrix weights, EncodedTensor whole,
                     int64_t firstRow, bool searchesScales)
    : Grid(std::move(weights)), whole(whole),
      format(BlockFormat::get(whole.encoding.layout)), firstRow(firstRow),
      searchesScales(searchesScales && format.bits < 8),
      levels(format.levels.begin(), format.levels.end()),
      numbers(this->weights.rows * this->weights.depth) {
  blocks.resize(numbers.size() / format.size);
  lines.resize(numbers.size() / format.groupSize);
  scales.resize(lines.size());
  mins.resize(lines.size());
  if (levels.empty()) {
    for (int number : llvm::seq(1 << format.bits))
      levels.push_back(static_cast<float>(number - format.zero));
    return;
  }
  // The levels are whole, so they meet halfway at whole or half units.
  uint8_t number = 0;
  for (int half = 0; half <= 2 * (format.levels.back() - format.levels[0]);
       ++half) {
    if (number + 1U < levels.size() &&
        half + 2 * format.levels[0] >=
            format.levels[number] + format.levels[number + 1])
      ++number;
    nearest.push_back(number);
  }
}

uint8_t BlockGrid::findNumber(float level) const {
  float offset = level - levels.front();
  float span = levels.back() - levels.front();
  if (nearest.empty())
    return static_cast<uint8_t>(roundWithin(offset, 0, span));
  return nearest[static_cast<int>(2 * clampWithin(offset, 0, span))];
}

BlockGrid::Sums BlockGrid::sumUp(Line line, const float *values,
                                 const float *importance) const {
  constexpr int64_t kLargestGroup = 32;
  std::array<float, kLargestGroup> chosen;
  float inverse = invert(line.scale);
  float lowest = levels.front();
  float highest = levels.back();
  if (nearest.empty())
    for (int64_t i = 0; i < format.groupSize; ++i)
      chosen[i] =
          roundWithin((values[i] + line.min) * inverse, lowest, highest);
  else
    for (int64_t i = 0; i < format.groupSize; ++i)
      chosen[i] = levels[findNumber(values[i] * inverse)];

  // Fixed lanes give the same sums on every CPU.
  constexpr int64_t kLanes = 4;
  std::array<float, kLanes> weight{}, value{}, level{}, square{}, product{};
  for (int64_t first = 0; first < format.groupSize; first += kLanes)
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      int64_t i = first + lane;
      float weighted = importance[i] * chosen[i];
      weight[lane] += importance[i];
      value[lane] += importance[i] * values[i];
      level[lane] += weighted;
      square[lane] += weighted * chosen[i];
      product[lane] += weighted * values[i];
    }
  return {llvm::sum_of(weight), llvm::sum_of(value), llvm::sum_of(level),
          llvm::sum_of(square), llvm::sum_of(product)};
}

BlockGrid::Line BlockGrid::chooseLine(const float *values,
                                      const float *importance) const {
  auto [least, most] = std::ranges::minmax(ArrayRef(values, format.groupSize));
  // If the groups' mins are multiples of their block's, they share one sign.
  bool hasSignedMin = format.scaleBits == 0;
  least = hasSignedMin ? least : std::min(least, 0.0F);
  float peak = -least > most ? least : most;
  float top = levels.back();
  // The lowest level has the largest magnitude, so the sign of the scale puts
  // the peak there. Kernels for 8 bits cannot take that level.
  Line best = format.isAffine
                  ? Line{(most - least) / top, -least}
                  : Line{peak / (format.bits < 8 ? levels[0] : top)};
  if (!searchesScales)
    return best;

  float lowestError = HUGE_VALF;
  auto consider = [&](Line start) {
    Sums sums = sumUp(start, values, importance);
    Line line = format.isAffine ? sums.fit() : sums.fitThroughZero();
    if (format.isAffine && (line.scale < 0 || (line.min < 0 && !hasSignedMin)))
      line = sums.fitThroughZero();
    if (float error = sums.getError(line); error < lowestError)
      std::tie(lowestError, best) = std::tie(error, line);
  };
  // Each try moves an end of the range by this share of the outermost step.
  static constexpr float kShifts[] = {0,    -0.6F, -0.4F, -0.2F, 0.2F,
                                      0.4F, 0.6F,  0.8F,  1.1F};
  for (float shift : kShifts) {
    if (format.isAffine) {
      float scale = (most - least) / (top + shift);
      consider({scale, -least});
      consider({scale, scale * top - most});
      continue;
    }
    consider({peak / (levels[0] - shift * (levels[1] - levels[0]))});
    consider({peak / (top + shift * (top - levels.end()[-2]))});
  }
  consider(best);
  return best;
}

void BlockGrid::chooseBlock(int64_t index, const float *values,
                            const float *importance) {
  int64_t size = format.groupSize;
  int64_t numGroups = format.size / size;
  llvm::MutableArrayRef<Line> own(&lines[index * numGroups], numGroups);
  Line largest;
  for (auto [group, line] : llvm::enumerate(own)) {
    line = chooseLine(values + group * size, importance + group * size);
    if (std::abs(line.scale) >= std::abs(largest.scale))
      largest.scale = line.scale;
    if (std::abs(line.min) >= std::abs(largest.min))
      largest.min = line.min;
  }
  int top = (1 << format.scaleBits) - 1;
  int farthest = format.scaleZero ? -format.scaleZero : std::max(top, 1);
  blocks[index] = {toFiniteHalf(largest.scale / static_cast<float>(farthest)),
                   toFiniteHalf(largest.min / static_cast<float>(farthest))};
  for (int64_t group : llvm::seq(numGroups))
    snapLine(index * numGroups + group, values + group * size,
             importance + group * size);
}

/// Moves the line of `group` to a nearby line that its block can store.
void BlockGrid::snapLine(int64_t group, const float *values,
                         const float *importance) {
  const Parameters &block = blocks[group / (format.size / format.groupSize)];
  Line unit{static_cast<float>(block.step), static_cast<float>(block.lift)};
  Line &line = lines[group];
  if (format.scaleBits == 0) {
    line = unit;
    return;
  }
  int top = (1 << format.scaleBits) - 1;
  auto countUnits = [&](float value, float size) {
    return static_cast<int>(
        std::floor(clampWithin(value * invert(size), -1e3F, 1e3F)));
  };
  int nearScale = countUnits(line.scale, unit.scale) + format.scaleZero;
  int nearMin = countUnits(line.min, unit.min);
  float lowestError = NAN;
  for (int corner : llvm::seq(format.isAffine ? 4 : 2)) {
    int scale = std::clamp(nearScale + corner % 2, 0, top);
    int min = std::clamp(nearMin + corner / 2, 0, top);
    Line tried{unit.scale * static_cast<float>(scale - format.scaleZero),
               unit.min * static_cast<float>(min)};
    float error = sumUp(tried, values, importance).getError(tried);
    if (error >= lowestError)
      continue;
    std::tie(lowestError, line) = std::tie(error, tried);
    scales[group] = scale;
    mins[group] = min;
  }
}

int64_t BlockGrid::getRunLength() const {
  return searchesScales ? format.groupSize : 0;
}

void BlockGrid::chooseAgain(int64_t row, int64_t column, const float *values) {
  int64_t group = (row * weights.depth + column) / format.groupSize;
  if (format.scaleBits == 0)
    return chooseBlock(group, values, &shares[column]);
  lines[group] = chooseLine(values, &shares[column]);
  snapLine(group, values, &shares[column]);
}

void BlockGrid::choose(ArrayRef<float> importance) {
  // The importances are scaled to a mean of 1, so that the sums neither
  // overflow nor underflow.
  shares = importance;
  float mean = llvm::sum_of(shares) / static_cast<float>(weights.depth);
  for (float &share : shares)
    share = std::isnormal(mean) ? std::max(share / mean, 1e-6F) : 1;
  shares.resize(weights.depth, 1);
  int64_t perRow = weights.depth / format.size;
  shareRange(weights.rows, 16 * weights.depth, [&](int64_t row, int64_t end) {
    for (; row < end; ++row)
      for (int64_t block : llvm::seq(perRow))
        chooseBlock(row * perRow + block,
                    weights.getRow(row) + block * format.size,
                    &shares[block * format.size]);
  });
}

float BlockGrid::round(int64_t row, int64_t column, float value) {
  auto at = static_cast<uint64_t>(row * weights.depth + column);
  auto [scale, min] =
      lines[at >> std::countr_zero(static_cast<uint64_t>(format.groupSize))];
  float level = (value + min) * invert(scale);
  numbers[at] = findNumber(format.bits < 8 ? level : std::max(level, -127.0F));
  return scale * levels[numbers[at]] - min;
}

void BlockGrid::roundAll() {
  for (int64_t row : llvm::seq(weights.rows))
    for (int64_t column : llvm::seq(weights.depth))
      round(row, column, weights.getRow(row)[column]);
}

EncodedTensor BlockGrid::pack() const {
  int64_t numGroups = format.size / format.groupSize;
  uint8_t *to = whole.parts[0].getData<uint8_t>() +
                firstRow * (weights.depth / format.size) * format.bytes;
  for (auto [index, parameters] : llvm::enumerate(blocks)) {
    WeightBlock block{parameters.step, parameters.lift};
    std::copy_n(&scales[index * numGroups], numGroups, block.scales.begin());
    std::copy_n(&mins[index * numGroups], numGroups, block.mins.begin());
    std::copy_n(&numbers[index * format.size], format.size,
                block.numbers.begin());
    format.pack(block, to + index * format.bytes);
  }
  return whole;
}
