//===- DynamicRangeCalibrator.h - Ranges by layer -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_DYNAMICRANGECALIBRATOR_H
#define QUANTOPT_CALIBRATION_DYNAMICRANGECALIBRATOR_H

#include "quantopt/Calibration/Calibrator.h"

namespace quantopt {

/// Describes how one layer's result is quantized.
struct LayerConfig {
  QuantScheme scheme;
  CalibrationConfig calibration;
  float scale = 1;
  int32_t zeroPoint = 0;
};

/// The statistics of a whole network, by tensor name. `--calibrate` fills one
/// from the interpreter; callers with their own runtime use `collect`.
/// Not thread-safe: give each thread its own, and merge them.
class DynamicRangeCalibrator {
public:
  using Layers = std::map<std::string, TensorStatistics, std::less<>>;

  Error collect(StringRef layerName, const Tensor &tensor);
  /// Returns the extremes so far, or nothing if the layer had no finite value.
  std::optional<Range> getRange(StringRef layerName) const;
  void reset() { layers.clear(); }

  /// Returns, for each layer, a copy of `defaultConfig` with the scale and the
  /// zero point that are calibrated from the layer's statistics.
  Expected<std::map<std::string, LayerConfig>>
  finalize(const LayerConfig &defaultConfig,
           const CalibratorRegistry &calibrators = {}) const;

  /// Adds to what is known of a layer.
  Error merge(StringRef layerName, TensorStatistics statistics);
  Error merge(DynamicRangeCalibrator other);

  /// Returns null if the layer is unknown.
  const TensorStatistics *find(StringRef layerName) const;
  const Layers &getLayers() const { return layers; }
  Layers &getLayers() { return layers; }

private:
  Layers layers;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_DYNAMICRANGECALIBRATOR_H
