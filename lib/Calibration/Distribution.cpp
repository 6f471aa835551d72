//===- Distribution.cpp - Queries on a histogram --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/Distribution.h"

#include <cmath>

using namespace quantopt;
using Moments = Distribution::Moments;

Moments Moments::operator+(const Moments &other) const {
  return {count + other.count, sum + other.sum,
          sumOfSquares + other.sumOfSquares};
}

Moments Moments::operator-(const Moments &other) const {
  return {count - other.count, sum - other.sum,
          sumOfSquares - other.sumOfSquares};
}

static Moments getUniformMoments(double low, double high, double count) {
  return {count, count * (low + high) / 2,
          count * (low * low + low * high + high * high) / 3};
}

Distribution::Distribution(const TensorStatistics &statistics) : cumulative(1) {
  ChannelStatistics total = statistics.getTotal();
  range = total.range.isEmpty() ? Range{0, 0} : total.range;
  statistics.getHistogram().forEachBin([&](double low, double high,
                                           uint64_t count) {
    const Bin &bin =
        bins.emplace_back(Bin{std::clamp<double>(low, range.min, range.max),
                              std::clamp<double>(high, range.min, range.max),
                              static_cast<double>(count)});
    cumulative.push_back(cumulative.back() +
                         getUniformMoments(bin.low, bin.high, bin.count));
  });
  numZeros = std::max(0.0, static_cast<double>(total.count) - getAll().count);
}

Moments Distribution::getBelow(double x) const {
  auto bin = llvm::partition_point(bins, [&](Bin b) { return b.high < x; });
  Moments moments = cumulative[bin - bins.begin()];
  if (bin == bins.end() || x <= bin->low)
    return moments;
  double share = (x - bin->low) / (bin->high - bin->low);
  return moments + getUniformMoments(bin->low, x, bin->count * share);
}

Moments Distribution::getAbove(double x) const {
  return getAll() -
         getBelow(std::nextafter(x, std::numeric_limits<double>::infinity()));
}

/// Returns the least float in `[low, high]` for which the monotonic predicate
/// `holds` is true.
template <typename Predicate>
static double bisect(double low, double high, Predicate holds) {
  if (holds(low))
    return low;
  constexpr int kMaxSteps = 400;
  for (int step = 0;
       step < kMaxSteps && static_cast<float>(low) != static_cast<float>(high);
       ++step) {
    double middle = (low + high) / 2;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

double Distribution::getQuantile(double fraction) const {
  double allowed = (1 - fraction) * (getAll().count + numZeros);
  return bisect(range.min, range.max, [&](double x) {
    return getAbove(x).count + (x < 0 ? numZeros : 0) <= allowed;
  });
}

double Distribution::getMagnitudeQuantile(double fraction) const {
  double allowed = (1 - fraction) * (getAll().count + numZeros);
  return bisect(0, range.getMagnitude(), [&](double x) {
    return getAbove(x).count + getBelow(-x).count <= allowed;
  });
}
