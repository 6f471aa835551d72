//===- Range.h - An interval of real values -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_RANGE_H
#define QUANTOPT_CALIBRATION_RANGE_H

#include <algorithm>
#include <limits>

namespace quantopt {

/// A closed interval. The default is empty, so that `widen` can start from it.
struct Range {
  float min = std::numeric_limits<float>::infinity();
  float max = -std::numeric_limits<float>::infinity();

  bool isEmpty() const { return min > max; }
  float getMagnitude() const { return std::max({-min, max, 0.0F}); }

  void widen(Range other) {
    // Adding zero turns -0 into +0, which would otherwise depend on order.
    min = std::min(min, other.min + 0.0F);
    max = std::max(max, other.max + 0.0F);
  }
  Range withZero() const { return {std::min(min, 0.0F), std::max(max, 0.0F)}; }

  bool operator==(const Range &) const = default;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_RANGE_H
