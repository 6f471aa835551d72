//===- TableDistances.cpp - How unlike two tables are ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TableSharing.h"

#include <cmath>

using namespace quantopt;

static constexpr int kGridSize = 256;

/// Returns the middle of cell `index`, in [0, 1].
static double getGridPoint(int index) { return (index + 0.5) / kGridSize; }

static double interpolate(Range range, double fraction) {
  return range.min + (double(range.max) - range.min) * fraction;
}

static double getWidth(Range range) {
  return std::max(double(range.max) - range.min, 0.0);
}

namespace {

/// The function of reals that a table computes. It saturates outside its
/// domain.
struct Curve {
  explicit Curve(const TableLayer &layer)
      : table(layer.table), domain(getSpan(table.input)),
        extremes(std::ranges::minmax(table.entries)) {}

  double operator()(double x) const {
    return table.output.dequantize(
        table.lookUp(table.input.quantize(static_cast<float>(x))));
  }

  /// Returns the curve's value, or zero outside the domain.
  double getHeight(double x) const {
    return x < domain.min || x > domain.max ? 0 : (*this)(x);
  }

  /// Returns the curve's value, with its domain and range mapped to [0, 1].
  double getUnitValue(double fraction) const {
    auto [low, high] = extremes;
    double stored = table.lookUp(table.input.quantize(
        static_cast<float>(interpolate(domain, fraction))));
    return (stored - low) / std::max(high - low, 1);
  }

  const LookupTable &table;
  Range domain;
  std::ranges::minmax_result<int32_t> extremes;
};

} // namespace

static Range getUnion(const Curve &a, const Curve &b) {
  Range range = a.domain;
  range.widen(b.domain);
  return range;
}

/// Returns the L2 distance relative to the curves' size, which lies in [0, 1].
static double measureL2(const Curve &a, const Curve &b, Range domain) {
  double error = 0;
  double size = 0;
  for (int i = 0; i < kGridSize; ++i) {
    double x = interpolate(domain, getGridPoint(i));
    error += std::pow(a(x) - b(x), 2);
    size += std::pow(std::abs(a(x)) + std::abs(b(x)), 2);
  }
  return size == 0 ? 0 : std::sqrt(error / size);
}

static double measureReparameterizedL2(const Curve &a, const Curve &b) {
  double error = 0;
  for (int i = 0; i < kGridSize; ++i)
    error += std::pow(
        a.getUnitValue(getGridPoint(i)) - b.getUnitValue(getGridPoint(i)), 2);
  return std::sqrt(error / kGridSize);
}

static double measureSubgraphIoU(const Curve &a, const Curve &b) {
  double common = 0;
  double total = 0;
  for (int i = 0; i < kGridSize; ++i) {
    double x = interpolate(getUnion(a, b), getGridPoint(i));
    auto [low, high] = std::minmax({a.getHeight(x), b.getHeight(x)});
    common += std::abs(std::clamp(0.0, low, high));
    total += std::max(high, 0.0) - std::min(low, 0.0);
  }
  return total == 0 ? 0 : 1 - common / total;
}

static double measureOverlapWeightedL2(const Curve &a, const Curve &b) {
  // Every domain holds zero, so the two domains always intersect.
  Range common{std::max(a.domain.min, b.domain.min),
               std::min(a.domain.max, b.domain.max)};
  double overlap = getWidth(common) / getWidth(getUnion(a, b));
  // Without the floor, one function would be at distance 0 on any domains.
  constexpr double kFloor = 0.01;
  return (measureL2(a, b, common) + kFloor) / std::max(overlap, kFloor) -
         kFloor;
}

bool quantopt::haveOneFunction(const TableLayer &a, const TableLayer &b) {
  for (const TableLayer *owner : {&a, &b}) {
    for (int i = 0; i < kGridSize; ++i) {
      double x = interpolate(getSpan(owner->table.input), getGridPoint(i));
      double y = a.function(x);
      double other = b.function(x);
      if (std::isnan(y) != std::isnan(other) ||
          std::abs(y - other) > 1e-5 * std::abs(y))
        return false;
    }
  }
  return true;
}

double quantopt::measureDistance(ClusteringMethod method, const TableLayer &a,
                                 const TableLayer &b) {
  auto getOctaves = [&](QuantParams LookupTable::*side) {
    return std::log2(double((a.table.*side).scales[0]) /
                     (b.table.*side).scales[0]);
  };
  Curve first(a);
  Curve second(b);
  switch (method) {
  case ClusteringMethod::Scale:
  case ClusteringMethod::Fast:
    return std::abs(getOctaves(&LookupTable::input));
  case ClusteringMethod::Scale2D:
    return std::hypot(getOctaves(&LookupTable::input),
                      getOctaves(&LookupTable::output));
  case ClusteringMethod::ReparameterizedL2:
    return measureReparameterizedL2(first, second);
  case ClusteringMethod::SubgraphIoU:
    return measureSubgraphIoU(first, second);
  case ClusteringMethod::DomainAwareL2:
    return measureL2(first, second, getUnion(first, second));
  case ClusteringMethod::OverlapWeightedL2:
    return measureOverlapWeightedL2(first, second);
  }
  llvm_unreachable("unknown clustering method");
}
