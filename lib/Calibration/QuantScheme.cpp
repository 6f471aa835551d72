//===- QuantScheme.cpp - How a tensor is quantized ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Calibration/QuantScheme.h"

#include "quantopt/Calibration/Calibrator.h"
#include "quantopt/Kernels/Scan.h"
#include "llvm/Support/JSON.h"

#include <cfloat>
#include <cmath>

using namespace quantopt;
namespace json = llvm::json;

Granularity QuantScheme::getGranularity(size_t axis) const {
  if (level == Level::Tensor)
    return {};
  return {axis, level == Level::Block ? blockSize : 0};
}

/// Calls `visit(group, value)` for each element of an f32 tensor.
template <typename Visit>
static void forEachElement(const Tensor &tensor, const Granularity &granularity,
                           Visit visit) {
  granularity.forEachRun(tensor.getDesc(), [&](const Granularity::Run &run) {
    const float *values = tensor.getData<float>() + run.offset;
    for (int64_t i = 0; i < run.length; ++i)
      visit(run.group + i * run.groupStride, values[i]);
  });
}

/// Weights are large and only need their extremes, so they skip the histogram.
static void findExtremes(const Tensor &tensor, GroupRanges &groups) {
  if (!groups.granularity.blockSize) {
    std::optional<size_t> axis = groups.granularity.axis;
    ChannelSummary summary = summarizeChannels(
        tensor.getData<float>(), axis ? tensor.getDesc().splitAt(*axis)
                                      : AxisSplit{tensor.getNumElements()});
    if (std::isfinite(llvm::sum_of(summary.sumOfSquares))) {
      for (auto [index, range] : llvm::enumerate(groups.ranges))
        range.widen({summary.min[index], summary.max[index]});
      return;
    }
  }
  forEachElement(tensor, groups.granularity, [&](int64_t group, float value) {
    if (std::isfinite(value))
      groups.ranges[group].widen({value, value});
  });
}

Expected<GroupRanges>
QuantScheme::computeRange(const Tensor &tensor,
                          const CalibrationConfig &calibration,
                          size_t axis) const {
  if (level != Level::Tensor && axis >= tensor.getRank())
    return makeError("axis {0} is out of range for shape {1}", axis,
                     formatShape(tensor.getShape()));
  if (level == Level::Block && blockSize < 1)
    return makeError("the block size must be positive");
  Tensor values =
      tensor.convertTo(Layout::RowMajor).convertTo(ElementType::F32);
  GroupRanges groups{.granularity = getGranularity(axis)};
  groups.ranges.resize(
      getNumElements(groups.granularity.getGroupShape(tensor.getShape())));
  if (calibration.getCalibratorName() == "minmax") {
    findExtremes(values, groups);
    return groups;
  }

  std::vector<std::vector<float>> members(groups.ranges.size());
  forEachElement(values, groups.granularity, [&](int64_t group, float value) {
    members[group].push_back(value);
  });
  FakeQuantizer quantizer("", *this);
  QO_ASSIGN(std::unique_ptr<Calibrator> calibrator,
            CalibratorRegistry().create(quantizer, calibration));
  for (auto [range, group] : llvm::zip_equal(groups.ranges, members)) {
    TensorStatistics statistics;
    QO_TRY(statistics.add(Tensor::vectorOf<float>(group)));
    range = calibrator->chooseRange(statistics);
  }
  return groups;
}

QuantParams QuantScheme::computeQParams(const GroupRanges &groups,
                                        double scaleMin) const {
  QuantParams params{.type = qType, .granularity = groups.granularity};
  auto qMin = static_cast<double>(qType.getMin());
  auto qMax = static_cast<double>(qType.getMax());
  for (Range range : groups.ranges) {
    range = range.withZero();
    double step = isSymmetric()
                      ? range.getMagnitude() / qMax
                      : (double(range.max) - range.min) / (qMax - qMin);
    auto scale = static_cast<float>(
        std::clamp<double>(std::max(step, scaleMin), FLT_MIN, FLT_MAX));
    double zeroPoint =
        isSymmetric() ? 0 : qMin - std::nearbyint(range.min / scale);
    params.scales.push_back(scale);
    params.zeroPoints.push_back(
        static_cast<int32_t>(std::min(zeroPoint, qMax)));
  }
  return params;
}

json::Value QuantScheme::toJson() const {
  return json::Object{
      {"level", kLevelNames[static_cast<size_t>(level)]},
      {"mode", kModeNames[static_cast<size_t>(mode)]},
      {"q_type", qType.str()},
      {"block_size", blockSize},
      {"acc_precision", kAccPrecisionNames[static_cast<size_t>(accPrecision)]},
      {"propagation", kPropagationNames[static_cast<size_t>(propagation)]}};
}

template <typename Enum>
static bool readEnum(StringRef text, ArrayRef<StringRef> names, Enum &field) {
  const auto *found = llvm::find(names, text.lower());
  field = static_cast<Enum>(found - names.begin());
  return found != names.end();
}

static bool readField(StringRef key, const json::Value &value,
                      QuantScheme &scheme) {
  StringRef text = value.getAsString().value_or("");
  if (key == "level")
    return readEnum(text, QuantScheme::kLevelNames, scheme.level);
  if (key == "mode")
    return readEnum(text, QuantScheme::kModeNames, scheme.mode);
  if (key == "acc_precision")
    return readEnum(text, QuantScheme::kAccPrecisionNames, scheme.accPrecision);
  if (key == "propagation")
    return readEnum(text, QuantScheme::kPropagationNames, scheme.propagation);
  if (key == "block_size")
    return scheme.setBlockSize(value.getAsInteger().value_or(0)).blockSize > 0;
  std::optional<QuantType> type = QuantType::parse(text);
  scheme.qType = type.value_or(QuantType());
  return key == "q_type" && type;
}

Expected<QuantScheme> QuantScheme::fromJson(const json::Value &json) {
  const json::Object *object = json.getAsObject();
  if (!object)
    return makeError("a scheme must be a JSON object");
  QuantScheme scheme;
  for (const auto &[key, value] : *object)
    if (!readField(key, value, scheme))
      return makeError("a scheme cannot have '{0}': {1}", key.str(), value);
  return scheme;
}

llvm::hash_code quantopt::hash_value(const QuantScheme &scheme) {
  return llvm::hash_combine(scheme.level, scheme.mode, scheme.qType.bits,
                            scheme.qType.isSigned, scheme.qType.isNarrow,
                            scheme.blockSize, scheme.accPrecision,
                            scheme.propagation);
}
