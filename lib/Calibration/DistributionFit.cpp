//===- DistributionFit.cpp - The analytically best clip -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Methods.h"

#include <cmath>
#include <numbers>

using namespace quantopt;
using Family = CalibrationConfig::Family;
using std::numbers::sqrt2;

/// Returns E[max(|x| - clip, 0)^2] at unit variance.
static double getClippingError(Family family, double clip) {
  if (family == Family::Laplace)
    return std::exp(-sqrt2 * clip);
  return (clip * clip + 1) * std::erfc(clip / sqrt2) -
         sqrt2 * std::numbers::inv_sqrtpi * clip * std::exp(-clip * clip / 2);
}

/// Returns the clip of least error, in standard deviations, for a grid with
/// `steps` steps on each side of the centre.
static double findBestClip(Family family, double steps) {
  auto getError = [&](double clip) {
    double step = clip / steps;
    return getClippingError(family, clip) + step * step / 12;
  };
  // The error is convex.
  double low = 0;
  double high = 32;
  while (high - low > 1e-6) {
    double third = (high - low) / 3;
    if (getError(low + third) < getError(high - third))
      high -= third;
    else
      low += third;
  }
  return low;
}

/// Compares the likelihoods of the two families, each at its best fit.
static Family chooseFamily(const Distribution &values, double centre,
                           double deviation) {
  Distribution::Moments below = values.getBelow(centre);
  Distribution::Moments above = values.getAll() - below;
  double meanDistance =
      (above.sum - below.sum - centre * (above.count - below.count)) /
      values.getAll().count;
  using std::numbers::e;
  return deviation * std::sqrt(2 * std::numbers::pi * e) <= 2 * e * meanDistance
             ? Family::Gaussian
             : Family::Laplace;
}

Range quantopt::findFittedRange(const MethodInput &input) {
  Distribution values(input.statistics);
  ChannelStatistics total = input.statistics.getTotal();
  Range observed = total.range;
  // Zeros are exact under any range, so the fit is to the other values.
  double count = values.getAll().count;
  if (count == 0 || observed.min == observed.max)
    return observed;

  // What a ReLU lets through is one half of a distribution around zero.
  bool isHalf = observed.min == 0 || observed.max == 0;
  double centre = isHalf ? 0 : total.sum.get() / count;
  double deviation = std::sqrt(
      std::max(total.sumOfSquares.get() / count - centre * centre, 0.0));
  Family family = input.config.fastDist.distribution;
  if (family == Family::Auto)
    family = chooseFamily(values, centre, deviation);

  const QuantType &type = input.scheme.qType;
  auto steps = static_cast<double>(type.getMax());
  if (!input.scheme.isSymmetric())
    steps = (steps - static_cast<double>(type.getMin())) / (isHalf ? 1 : 2);
  double clip = findBestClip(family, steps) * deviation;
  auto limit = [&](double bound) {
    return static_cast<float>(
        std::clamp<double>(bound, observed.min, observed.max));
  };
  return {limit(centre - clip), limit(centre + clip)};
}
