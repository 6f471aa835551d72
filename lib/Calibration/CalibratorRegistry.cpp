//===- CalibratorRegistry.cpp - Calibrators by name -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Methods.h"
#include "quantopt/Calibration/Calibrator.h"
#include "quantopt/Support/Names.h"

using namespace quantopt;

std::string CalibrationConfig::getCalibratorName() const {
  if (!calibrator.empty())
    return calibrator;
  if (fastDist.apply)
    return "distribution";
  if (!mode)
    return "headroom";
  if (mode != Mode::Histogram)
    return mode == Mode::Max ? "minmax" : "percentile";
  if (histogram.searchType == Search::Percentile)
    return "histogram_percentile";
  return histogram.searchType == Search::MSE ? "mse" : "entropy";
}

static Range findMagnitudeRange(const MethodInput &input) {
  Range range = input.statistics.getRange();
  float magnitude = range.getMagnitude();
  return {range.min < 0 ? -magnitude : 0, magnitude};
}

static Range findExtremes(const MethodInput &input) {
  return input.statistics.getRange();
}

static Range findMeanExtremes(const MethodInput &input) {
  return input.statistics.getMeanExtremes();
}

namespace {

template <Range (*Method)(const MethodInput &)>
class BuiltIn final : public Calibrator {
public:
  using Calibrator::Calibrator;

private:
  Range computeRange(const TensorStatistics &statistics) const override {
    return Method({statistics, getScheme(), getConfig()});
  }
};

} // namespace

CalibratorRegistry::CalibratorRegistry() {
  cantFail(add<BuiltIn<findMagnitudeRange>>("absmax"));
  cantFail(add<BuiltIn<findExtremes>>("minmax"));
  cantFail(add<BuiltIn<findMeanExtremes>>("mean_extremes"));
  readTotals.insert_range(factories.keys());

  cantFail(add<BuiltIn<findPercentileRange>>("percentile"));
  cantFail(add<BuiltIn<findBinnedPercentileRange>>("histogram_percentile"));
  cantFail(add<BuiltIn<findLeastErrorRange>>("mse"));
  cantFail(add<BuiltIn<findHeadroomRange>>("headroom"));
  cantFail(add<BuiltIn<findLeastDivergenceRange>>("entropy"));
  cantFail(add<BuiltIn<findFittedRange>>("distribution"));
  cantFail(add<BuiltIn<findLeastSigmoidErrorRange>>("sigmoid"));
}

Error CalibratorRegistry::add(StringRef name, Factory factory) {
  if (!factories.try_emplace(name.lower(), std::move(factory)).second)
    return makeError("there is a calibrator named '{0}' already", name);
  return Error::success();
}

Error CalibratorRegistry::checkKnown(StringRef name) const {
  if (factories.contains(name.lower()))
    return Error::success();
  return makeError("unknown calibrator '{0}'{1}", name,
                   suggestNearest(name, llvm::to_vector(factories.keys())));
}

bool CalibratorRegistry::readsHistogram(const CalibrationConfig &config) const {
  return !readTotals.contains(StringRef(config.getCalibratorName()).lower());
}

Expected<std::unique_ptr<Calibrator>>
CalibratorRegistry::create(FakeQuantizer &quantizer,
                           const CalibrationConfig &config) const {
  std::string name = config.getCalibratorName();
  QO_TRY(checkKnown(name));
  return factories.at(StringRef(name).lower())(quantizer, config);
}

Expected<QuantParams>
CalibratorRegistry::calibrate(FakeQuantizer quantizer,
                              const CalibrationConfig &config,
                              const TensorStatistics &statistics) const {
  QO_ASSIGN(std::unique_ptr<Calibrator> calibrator, create(quantizer, config));
  QO_TRY(calibrator->update(statistics));
  return quantizer.getParams();
}
