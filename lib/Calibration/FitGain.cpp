//===- FitGain.cpp - Foretells what a fit will gain -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/FitGain.h"

#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <numeric>

using namespace quantopt;

static float multiply(ArrayRef<float> a, ArrayRef<float> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F);
}

double quantopt::estimateFitShare(const Tensor &inputs) {
  constexpr int64_t kMostDirections = 32, kLeastDirections = 4;
  int64_t depth = inputs.getShape().back();
  int64_t rows = inputs.getNumElements() / std::max<int64_t>(depth, 1);
  int64_t count = std::min({kMostDirections, rows / 2, depth / 16});
  if (count < kLeastDirections)
    return 1;
  Tensor plain = inputs.convertTo(Layout::RowMajor);
  std::vector<std::vector<float>> directions;
  double sum = 0;
  // Every other row of an even selection gives a direction, and the rest test
  // those.
  for (bool tests : {false, true})
    for (int64_t index : llvm::seq(count)) {
      std::vector<float> row =
          plain.getValues<float>()
              .slice((2 * index + tests) * rows / (2 * count) * depth, depth)
              .vec();
      float power = multiply(row, row);
      for (const std::vector<float> &direction : directions)
        std::ranges::transform(
            row, direction, row.begin(),
            [along = multiply(row, direction)](float value, float unit) {
              return value - along * unit;
            });
      float rest = multiply(row, row);
      if (tests) {
        sum += std::isnormal(power) ? rest / power : 1;
      } else if (std::isnormal(rest) && rest > power * 1e-6F) {
        for (float length = std::sqrt(rest); float &value : row)
          value /= length;
        directions.push_back(std::move(row));
      }
    }
  // The rounder's damping leaves at least this much.
  constexpr double kLeastShare = 0.2;
  return std::lerp(kLeastShare, 1.0, sum / static_cast<double>(count));
}
