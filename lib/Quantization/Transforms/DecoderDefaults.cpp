//===- DecoderDefaults.cpp - The scheme that a decoder gets ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Transforms.h"

#include "Analysis/Dynamic.h"
#include "Analysis/Obstacles.h"
#include "Config/ConfigKeys.h"
#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;

void quantopt::dropDecoderDefaults(QuantConfig &config) {
  if (!hasDecoderDefaults(config))
    return;
  config.preset.clear();
  config.node = {};
}

/// Whether the user has set a key for nodes that does not start with `ignored`.
static bool setsNodeKey(const QuantConfig &config, StringRef ignored = "") {
  return llvm::any_of(getConfigKeys(), [&](const ConfigKey &key) {
    return key.isPerNode() && config.isExplicit(key.name) &&
           (ignored.empty() || !key.name.starts_with(ignored)) &&
           !StringRef(config.locate(key.name)).starts_with(kPresetOrigin);
  });
}

static bool hasPresetOrGoal(const QuantConfig &config) {
  return !config.preset.empty() || config.goal.isSet() ||
         config.goal.speed == true;
}

/// Whether the target supports `config`, and each override is valid on top of
/// it.
static bool isFeasible(const QuantConfig &config, const Target &target) {
  if (findConflict(target, target.types, config.node, /*hasWeights=*/true))
    return false;
  return llvm::all_of(
      llvm::concat<const Overrides::value_type>(config.customConfigs,
                                                config.layerOverrides),
      [&](const Overrides::value_type &entry) {
        NodeConfig node = config.node;
        return !errorToBool(applyOverride(entry.second, node)) &&
               !errorToBool(
                   checkNodeConfig(node, [](StringRef) { return ""; }));
      });
}

/// Sets the keys for blocks as `llm_int4` does, unless the user has set them.
static void fillInBlockKeys(QuantConfig &config, const Target &target) {
  SchemeSpec &weights = config.node.weights;
  if (config.goal.size && !config.isExplicit("weights.bits") &&
      weights.format == BlockType::None) {
    weights.bits = 4;
    if (!target.hasOnlyFormats())
      weights.mode = QuantScheme::Mode::Affine;
  }
  if (weights.bits >= 8)
    return;
  if (!config.isExplicit("effort"))
    config.effort = QuantConfig::Effort::High;
  config.observesLayersOnly |= !config.isExplicit("statistics.layers_only");
}

Error quantopt::chooseDecoderDefaults(QuantizeState &state) {
  QuantConfig config = state.getConfig();
  const Target &target = state.getTarget();
  if (!config.preset.empty() || !net::isDecoder(state.getNetwork()))
    return Error::success();
  // A target with only block formats needs no preset to get blocks.
  if (!target.hasOnlyFormats()) {
    if (config.goal.isForAccuracy() || config.goal.speed == true ||
        setsNodeKey(config) || config.node != NodeConfig())
      return Error::success();
    for (const Preset &preset : getPresets())
      if (preset.isDecoderDefault)
        QO_TRY(config.applyOptions(Setting{"preset", {preset.name.str()}}));
    config.origins.erase("weights.bits");
  }
  fillInBlockKeys(config, target);
  return isFeasible(config, target) ? state.setConfig(config)
                                    : Error::success();
}

StringRef quantopt::findSampleFreeKey(const QuantizeState &state) {
  const QuantConfig &chosen = state.getConfig();
  if (hasPresetOrGoal(chosen) || setsNodeKey(chosen, "weights.") ||
      chosen.measuresError || chosen.effort == QuantConfig::Effort::High)
    return "";
  bool mixes =
      llvm::any_of(net::getAllOps(state.getBody()), [&](Operation *op) {
        return isa<net::MatMulOp, net::RecurrentOp>(op) &&
               findDynamicObstacle(op, state).empty() && mixesBatch(op, state);
      });
  for (StringRef key : {"activations.dynamic", "weight_only"}) {
    QuantConfig config = chosen;
    if (!errorToBool(config.applyOptions(Setting{key.str(), {"true"}})) &&
        isFeasible(config, state.getTarget()) &&
        (!mixes || config.node.weightOnly || config.node.hasDynamicBlocks()))
      return key;
  }
  return "";
}
