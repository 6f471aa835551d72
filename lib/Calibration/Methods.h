//===- Methods.h - The built-in ways to choose a range --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CALIBRATION_METHODS_H
#define QUANTOPT_LIB_CALIBRATION_METHODS_H

#include "quantopt/Calibration/Distribution.h"
#include "quantopt/Calibration/QuantScheme.h"

namespace quantopt {

/// Holds everything that a calibration method may read.
struct MethodInput {
  const TensorStatistics &statistics;
  const QuantScheme &scheme;
  const CalibrationConfig &config;
};

// docs/Numerics.md defines each of these methods.
Range findPercentileRange(const MethodInput &input);
Range findBinnedPercentileRange(const MethodInput &input);
Range findLeastErrorRange(const MethodInput &input);
Range findHeadroomRange(const MethodInput &input);
Range findLeastSigmoidErrorRange(const MethodInput &input);
Range findLeastDivergenceRange(const MethodInput &input);
Range findFittedRange(const MethodInput &input);

/// The linear bins of the `histogram` mode: over the magnitudes if the scheme
/// is symmetric, and else over the range with zero.
class BinGrid {
public:
  explicit BinGrid(const MethodInput &input);

  int64_t size() const { return numBins; }
  double getEdge(int64_t index) const;
  /// Returns the position of `value`, in bins from the first edge.
  double locate(double value) const;
  /// Returns the values that the bins from `first` up to `end` cover.
  Range getRange(int64_t first, int64_t end) const;

  /// Tries `num_search` edges on each side of zero, and returns the window of
  /// least cost. Ties go to the wider one.
  Range
  search(llvm::function_ref<double(int64_t first, int64_t end)> cost) const;

private:
  bool isSymmetric;
  int64_t numBins;
  int64_t numSearch;
  double low = 0;
  double high = 0;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_CALIBRATION_METHODS_H
