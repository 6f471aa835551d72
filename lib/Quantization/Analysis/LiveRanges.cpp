//===- LiveRanges.cpp - The values that readers tell apart ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/LiveRanges.h"

#include "quantopt/Dialect/Net/IR/NetInterfaces.h"

#include <cmath>
#include <limits>
#include <numeric>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the part of `range` outside of which `function` changes by less than
/// a fraction of a step of its result.
static Range findVaryingRange(const ScalarFunction &function, Range range,
                              int64_t bits, bool isExact) {
  constexpr int kPoints = 512;
  auto at = [&](int index) {
    return std::lerp(range.min, range.max, static_cast<float>(index) / kPoints);
  };
  std::vector<double> values;
  for (int index = 0; index <= kPoints; ++index)
    values.push_back(function(at(index)));
  if (!llvm::all_of(values, [](double value) { return std::isfinite(value); }))
    return range;
  auto [least, most] = std::ranges::minmax(values);
  // Many elements may lie in a tail, and their errors all have one sign.
  double tolerance = std::ldexp(most - least, static_cast<int>(-bits - 6));
  int first = 0;
  int last = kPoints;
  while (first < kPoints &&
         std::abs(values[first + 1] - values.front()) < tolerance)
    ++first;
  while (last > 0 && std::abs(values[last - 1] - values.back()) < tolerance)
    --last;
  if (first >= last)
    return range;
  // A rounded zero point may move either end inwards by half a step.
  int margin = std::max(kPoints >> bits, 1);
  Range padded{at(std::max(first - margin, 0)),
               at(std::min(last + margin, kPoints))};
  if (!isExact)
    return padded;
  auto bisect = [&](float flat, float varying, double level) {
    for (int round = 0; round < std::numeric_limits<float>::digits; ++round) {
      float middle = std::midpoint(flat, varying);
      (std::abs(function(middle) - level) < tolerance ? flat : varying) =
          middle;
    }
    return flat;
  };
  return {first == 0 ? range.min
                     : bisect(at(first), at(first + 1), values.front()),
          last == kPoints ? range.max
                          : bisect(at(last), at(last - 1), values.back())};
}

Range quantopt::findLiveRange(Value value, Range range, int64_t bits,
                              bool isExact) {
  Range live;
  for (Operation *user : value.getUsers()) {
    auto unary = dyn_cast<UnaryOpInterface>(user);
    if (!unary || range.isEmpty())
      return range;
    live.widen(
        findVaryingRange(unary.getScalarFunction(), range, bits, isExact));
  }
  return live.isEmpty() ? range : live;
}
