//===- DynamicRangeCalibrator.cpp - Ranges by layer -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/DynamicRangeCalibrator.h"

using namespace quantopt;

Error DynamicRangeCalibrator::collect(StringRef layerName,
                                      const Tensor &tensor) {
  return inContext(
      "layer '" + layerName + "'",
      layers.try_emplace(layerName.str()).first->second.add(tensor));
}

const TensorStatistics *
DynamicRangeCalibrator::find(StringRef layerName) const {
  auto found = layers.find(layerName);
  return found == layers.end() ? nullptr : &found->second;
}

std::optional<Range>
DynamicRangeCalibrator::getRange(StringRef layerName) const {
  const TensorStatistics *statistics = find(layerName);
  if (!statistics || statistics->getRange().isEmpty())
    return std::nullopt;
  return statistics->getRange();
}

Expected<std::map<std::string, LayerConfig>>
DynamicRangeCalibrator::finalize(const LayerConfig &defaultConfig,
                                 const CalibratorRegistry &calibrators) const {
  if (defaultConfig.scheme.level != QuantScheme::Level::Tensor)
    return makeError(
        "a layer's result has one scale, so the scheme's level must "
        "be 'tensor'");
  std::map<std::string, LayerConfig> configs;
  for (const auto &[name, statistics] : layers) {
    QO_ASSIGN(QuantParams params,
              calibrators.calibrate({name, defaultConfig.scheme},
                                    defaultConfig.calibration, statistics));
    configs[name] = {defaultConfig.scheme, defaultConfig.calibration,
                     params.scales[0], params.zeroPoints[0]};
  }
  return configs;
}

Error DynamicRangeCalibrator::merge(StringRef layerName,
                                    TensorStatistics statistics) {
  auto found = layers.find(layerName);
  if (found != layers.end())
    return inContext("layer '" + layerName + "'",
                     found->second.merge(statistics));
  layers.emplace(layerName, std::move(statistics));
  return Error::success();
}

Error DynamicRangeCalibrator::merge(DynamicRangeCalibrator other) {
  for (auto &[name, statistics] : other.layers)
    QO_TRY(merge(name, std::move(statistics)));
  return Error::success();
}
