//===- NodeConfig.cpp - The schemes of a node, and their clashes ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Config.h"

using namespace quantopt;

static QuantScheme resolve(const SchemeSpec &spec, const NodeConfig &node,
                           QuantType type) {
  return {spec.level,     spec.mode,         type,
          spec.blockSize, node.accPrecision, node.propagation};
}

QuantScheme NodeConfig::getWeightScheme() const {
  bool isSigned = weights.isSigned.value_or(true);
  bool isSymmetric = weights.mode == QuantScheme::Mode::Symmetric;
  return resolve(weights, *this,
                 {static_cast<unsigned>(weights.bits), isSigned,
                  weights.isNarrow.value_or(isSigned && isSymmetric)});
}

QuantScheme NodeConfig::getActivationScheme() const {
  bool isSymmetric = activations.mode == QuantScheme::Mode::Symmetric;
  return resolve(
      activations, *this,
      {static_cast<unsigned>(activations.bits),
       activations.isSigned.value_or(isSymmetric || activations.prefersSigned),
       activations.isNarrow.value_or(false)});
}

static StringRef findClashWithDynamic(const NodeConfig &node) {
  QuantScheme activations = node.getActivationScheme();
  std::pair<StringRef, bool> clashes[] = {
      {"weight_only", node.weightOnly},
      {"output_int32", node.outputInt32},
      {"acc_precision", node.accPrecision != QuantScheme::AccPrecision::Full},
      {"weights.bits", node.weights.bits > 8},
      {"activations.bits", node.activations.bits != 8},
      {"activations.mode", activations.isSymmetric()},
      {"activations.signed", node.activations.isSigned == true},
      {"activations.narrow", activations.qType.isNarrow}};
  for (auto [key, isSet] : clashes)
    if (isSet)
      return key;
  return "";
}

Error quantopt::checkNodeConfig(
    const NodeConfig &node, llvm::function_ref<std::string(StringRef)> locate) {
  auto blame = [&](StringRef key, StringRef complaint) {
    return makeError("{0}: '{1}' {2}", locate(key), key, complaint);
  };
  if (node.activations.level != QuantScheme::Level::Tensor)
    return blame(
        "activations.level",
        "must be 'tensor', as integer kernels need one scale for their input; "
        "for results with a scale for each channel, set 'output' to 'Ch'");
  if (node.weights.level == QuantScheme::Level::Block &&
      !node.keepsFloatTensors())
    return blame("weights.level",
                 "is 'block', which integer kernels cannot run; set "
                 "'weight_only' too, or 'activations.dynamic'");
  if (node.hasDynamicBlocks() && node.weights.bits < 4)
    return blame("weights.bits",
                 "must be 4 or 8 for blocks with dynamic activations");
  if (int64_t size = node.weights.blockSize;
      node.hasDynamicBlocks() &&
      !llvm::is_contained({16, 32, 64, 128, 256}, size))
    return blame("weights.block_size",
                 "must be 16, 32, 64, 128 or 256 with dynamic activations");
  if (node.outputInt32 && node.weightOnly)
    return blame("output_int32",
                 "contradicts 'weight_only', which has no integer sums");
  if (StringRef clash = node.isDynamic ? findClashWithDynamic(node) : "";
      !clash.empty())
    return blame("activations.dynamic",
                 ("contradicts '" + clash +
                  "': it multiplies affine uint8 activations by weights of 8 "
                  "bits at most, and returns floats; drop one of the two")
                     .str());
  for (auto [key, scheme] :
       {std::pair("weights.narrow", node.getWeightScheme()),
        {"activations.narrow", node.getActivationScheme()}})
    if (scheme.isSymmetric() && scheme.qType.getMin() > 0)
      return blame(
          key, "leaves an unsigned type no zero, which symmetric mode needs");
  return Error::success();
}

bool quantopt::isCoarse(const QuantConfig &config) {
  const NodeConfig &node = config.node;
  auto hasFloor = [](const SchemeSpec &scheme) {
    return scheme.scaleMin > SchemeSpec().scaleMin || scheme.scaleMin16;
  };
  return hasFloor(node.weights) || hasFloor(node.activations) ||
         node.weights.bits < 8 || node.activations.bits < 8 ||
         node.weights.level == QuantScheme::Level::Tensor ||
         node.accPrecision == QuantScheme::AccPrecision::Half ||
         node.hasPowerOfTwoScales || config.tables.maxTables ||
         config.tables.tolerance;
}
