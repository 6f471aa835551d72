//===- Entropy.cpp - The range of least KL divergence ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Methods.h"

#include <cmath>

using namespace quantopt;

static double weighLog(double x) { return x > 0 ? x * std::log(x) : 0; }

namespace {

/// Running totals over the linear bins, which make the cost of a candidate
/// proportional to its levels rather than its bins.
class Divergence {
public:
  Divergence(const MethodInput &input, const BinGrid &grid) {
    const QuantType &type = input.scheme.qType;
    bool isSymmetric = input.scheme.isSymmetric();
    numLevels = type.getMax() - (isSymmetric ? 0 : type.getMin()) + 1;

    // Zeros stay out: every range holds them exactly.
    Distribution values(input.statistics);
    mass = occupied = entropy = {0};
    for (int64_t bin = 1; bin <= grid.size(); ++bin) {
      double edge = grid.getEdge(bin);
      double total = values.getBelow(edge).count -
                     (isSymmetric ? values.getBelow(-edge).count : 0);
      if (bin == grid.size())
        total = values.getAll().count;
      double count = std::max(total - mass.back(), 0.0);
      mass.push_back(mass.back() + count);
      occupied.push_back(occupied.back() + (count > 0 ? 1 : 0));
      entropy.push_back(entropy.back() + weighLog(count));
    }
  }

  /// Returns KL(P || Q), where P has the clipped values in its outermost bins,
  /// and Q spreads each level's unclipped values over the occupied bins it
  /// covers.
  double get(int64_t first, int64_t end) const {
    int64_t numBins = end - first;
    double total = mass.back();
    double inside = mass[end] - mass[first];
    if (numBins < std::max<int64_t>(numLevels, 2) || inside <= 0)
      return std::numeric_limits<double>::infinity();

    double below = mass[first];
    double above = total - mass[end];
    double sum = entropy[end] - entropy[first];
    for (auto [bin, extra] : {std::pair(first, below), {end - 1, above}}) {
      double count = mass[bin + 1] - mass[bin];
      sum += weighLog(count + extra) - weighLog(count);
    }
    for (int64_t level = 0; level < numLevels; ++level) {
      int64_t from = first + level * numBins / numLevels;
      int64_t to = first + (level + 1) * numBins / numLevels;
      double own = mass[to] - mass[from];
      double clipped = (from == first ? below : 0) + (to == end ? above : 0);
      if (own + clipped <= 0)
        continue;
      // This floor keeps the cost of clipping into an empty level finite.
      constexpr double kLeastCount = 1e-4;
      double density = std::max(own, kLeastCount) /
                       std::max(occupied[to] - occupied[from], 1.0);
      sum -= (own + clipped) * std::log(density);
    }
    return sum / total + std::log(inside / total);
  }

private:
  int64_t numLevels;
  std::vector<double> mass, occupied, entropy;
};

} // namespace

Range quantopt::findLeastDivergenceRange(const MethodInput &input) {
  BinGrid grid(input);
  Divergence divergence(input, grid);
  return grid.search(
      [&](int64_t first, int64_t end) { return divergence.get(first, end); });
}
