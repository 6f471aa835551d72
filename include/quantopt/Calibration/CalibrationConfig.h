//===- CalibrationConfig.h - How ranges are chosen ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_CALIBRATIONCONFIG_H
#define QUANTOPT_CALIBRATION_CALIBRATIONCONFIG_H

#include <cstdint>
#include <optional>
#include <string>

namespace quantopt {

/// docs/reference/Keys.md explains each field, under its key.
struct CalibrationConfig {
  enum class Mode : uint8_t { Max, MaxPercentile, Histogram };
  enum class Search : uint8_t { Percentile, MSE, KL };
  enum class Family : uint8_t { Gaussian, Laplace, Auto };

  /// If there is no mode, the `headroom` calibrator is used.
  std::optional<Mode> mode = Mode::Max;
  /// The percentile is given as a fraction.
  double maxPercentile = 0.9999;

  struct HistogramOptions {
    Search searchType = Search::MSE;
    double percentile = 0.9999;
    int64_t numBins = 2048;
    int64_t numSearch = 256;
    bool operator==(const HistogramOptions &) const = default;
  } histogram;

  /// If `apply` is set, a fitted distribution overrides `mode`.
  struct FastDistOptions {
    bool apply = false;
    Family distribution = Family::Auto;
    bool operator==(const FastDistOptions &) const = default;
  } fastDist;

  /// A name in the `CalibratorRegistry`, which overrides `mode` and `fastDist`.
  std::string calibrator;

  double minClipRatio = 0;
  /// The least step size.
  double scaleMin = 1e-12;

  /// Returns the name of the calibrator that the fields select.
  std::string getCalibratorName() const;

  bool operator==(const CalibrationConfig &) const = default;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_CALIBRATIONCONFIG_H
