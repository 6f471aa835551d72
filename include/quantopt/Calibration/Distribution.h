//===- Distribution.h - Queries on a histogram ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_DISTRIBUTION_H
#define QUANTOPT_CALIBRATION_DISTRIBUTION_H

#include "quantopt/Calibration/Statistics.h"

namespace quantopt {

/// The values of a tensor as a density that is uniform within each bin, plus a
/// mass at zero. Each query takes logarithmic time.
class Distribution {
public:
  /// The count, sum and sum of squares of some values.
  struct Moments {
    double count = 0;
    double sum = 0;
    double sumOfSquares = 0;

    Moments operator+(const Moments &other) const;
    Moments operator-(const Moments &other) const;
    /// The sum of the squared distances from `point`.
    double getSquaredDistance(double point) const {
      return sumOfSquares - 2 * point * sum + point * point * count;
    }
  };

  struct Bin {
    double low, high, count;
  };

  explicit Distribution(const TensorStatistics &statistics);

  Range getRange() const { return range; }
  double getNumZeros() const { return numZeros; }

  // The bins and the moments leave the zeros out.
  ArrayRef<Bin> getBins() const { return bins; }
  Moments getAll() const { return cumulative.back(); }
  Moments getBelow(double x) const;
  Moments getAbove(double x) const;

  /// Returns the value that `fraction` of all values do not exceed.
  double getQuantile(double fraction) const;
  /// Returns the magnitude that `fraction` of all magnitudes do not exceed.
  double getMagnitudeQuantile(double fraction) const;

private:
  Range range;
  double numZeros = 0;
  std::vector<Bin> bins;
  /// Entry `i` holds the moments of the first `i` bins.
  std::vector<Moments> cumulative;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_DISTRIBUTION_H
