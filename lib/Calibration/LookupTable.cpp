//===- LookupTable.cpp - A function as a table of integers ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/LookupTable.h"

#include "quantopt/Kernels/Rescale.h"

#include <cmath>

using namespace quantopt;

/// Returns the stored value that index 0 stands for.
static int64_t getLowest(QuantType type) {
  return QuantType{std::max(type.bits, 8U), type.isSigned}.getMin();
}

LookupTable LookupTable::create(const ScalarFunction &function,
                                QuantParams input, QuantParams output) {
  auto min = static_cast<double>(output.type.getMin());
  auto max = static_cast<double>(output.type.getMax());
  int64_t origin = input.zeroPoints[0] - getLowest(input.type);
  // The result is in steps of the output, and is not rounded yet.
  auto evaluate = [&](int64_t index) {
    double y = function(static_cast<double>(index - origin) * input.scales[0]) /
               output.scales[0];
    return std::clamp(std::isnan(y) ? 0 : y, min - output.zeroPoints[0],
                      max - output.zeroPoints[0]);
  };
  std::vector<int32_t> entries;
  auto append = [&](double steps) {
    entries.push_back(static_cast<int32_t>(
        std::clamp(std::nearbyint(steps) + output.zeroPoints[0], min, max)));
  };
  if (input.type.bits <= 8) {
    for (int64_t index = 0; index < kTableSize8; ++index)
      append(evaluate(index));
    return {std::move(input), std::move(output), std::move(entries)};
  }

  constexpr int64_t kSpan = 1 << kTableFractionBits;
  auto getSag = [&](int64_t start) {
    return evaluate(start + kSpan / 2) -
           (evaluate(start) + evaluate(start + kSpan)) / 2;
  };
  for (int64_t index = 0; index < kTableSize16 * kSpan; index += kSpan) {
    // A chord misses a curve by 2/3 of its sag on average. Taking the lesser
    // of two sags keeps a kink from bending the segments beside it.
    auto [low, high] = std::minmax({getSag(index - kSpan), getSag(index)});
    append(evaluate(index) + std::clamp(0.0, low, high) * 2 / 3);
    // TOSA computes the slope in 16 bits.
    if (index != 0)
      entries.back() = std::clamp(entries.back(), entries.end()[-2] - INT16_MAX,
                                  entries.end()[-2] + INT16_MAX);
  }
  return {std::move(input), std::move(output), std::move(entries)};
}

int32_t LookupTable::lookUp(int64_t stored) const {
  auto index = static_cast<int32_t>(stored - getLowest(input.type));
  if (input.type.bits <= 8)
    return entries[index];
  return roundInterpolated(interpolateTable(entries.data(), index));
}
