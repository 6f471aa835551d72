//===- ScaleGroups.cpp - Tensors that share a scale -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/ScaleGroups.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;

/// The step is a power of two, as softmax kernels assume.
static QuantParams getUnitIntervalParams(const QuantScheme &scheme,
                                         bool isSigned) {
  QuantType type = scheme.qType;
  int64_t zero = scheme.isSymmetric() ? 0
                 : isSigned           ? (type.getMin() + type.getMax() + 1) / 2
                                      : type.getMin();
  uint64_t levels = llvm::PowerOf2Ceil(type.getMax() - zero + 1);
  return {type, {1 / static_cast<float>(levels)}, {static_cast<int32_t>(zero)}};
}

/// Returns `scheme` with only the fields that its parameters depend on.
static QuantScheme getKey(const QuantScheme &scheme) {
  return QuantScheme().setMode(scheme.mode).setQType(scheme.qType);
}

void ScaleGroups::Group::setParams(const QuantScheme &scheme,
                                   QuantParams params) {
  chosen[getKey(scheme)] = std::move(params);
}

Expected<QuantParams>
ScaleGroups::Group::getParams(const QuantScheme &scheme,
                              const CalibratorRegistry &calibrators) {
  if (given)
    return *given;
  if (range)
    return config.finishScales(scheme.computeQParams(*range));
  if (isUnitInterval)
    return getUnitIntervalParams(scheme, isSigned);
  QuantScheme key = getKey(scheme);
  if (auto found = chosen.find(key); found != chosen.end())
    return found->second;
  if (!statistics && !chosen.empty())
    return makeError("the scale group of '{0}' has no {1} type; add one to "
                     "'net.scale_groups'",
                     name, scheme.qType.str());
  if (!statistics)
    return makeError("there are no statistics for '{0}'; run --calibrate first",
                     name);
  CalibrationConfig calibration = config.calibration;
  calibration.scaleMin = config.activations.getScaleMin(scheme.qType.bits);
  QO_ASSIGN(QuantParams params,
            calibrators.calibrate({name, scheme}, calibration, *statistics));
  return chosen[key] = config.finishScales(params);
}

void ScaleGroups::add(Value value, Group group) {
  indexOf[value] = groups.size();
  groups.push_back(std::move(group));
  joinedGroups.grow(groups.size());
}

void ScaleGroups::follow(Value value, Value member) {
  size_t index = find(member);
  indexOf[value] = index;
  ++groups[index].size;
}

void ScaleGroups::join(Value a, Value b, Group joined) {
  joined.size = std::exchange(get(a), {}).size + std::exchange(get(b), {}).size;
  groups[joinedGroups.join(find(a), find(b))] = std::move(joined);
}
