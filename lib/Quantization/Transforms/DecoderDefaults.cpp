//===- DecoderDefaults.cpp - The scheme that a decoder gets ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Transforms.h"

#include "Config/ConfigKeys.h"
#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/Decoder.h"

using namespace mlir;
using namespace quantopt;

void quantopt::dropDecoderDefaults(QuantConfig &config) {
  if (config.preset != kDecoderPreset)
    return;
  config.preset.clear();
  config.node = {};
}

static bool choosesScheme(const QuantConfig &config) {
  return !config.preset.empty() || config.goal.isSet() || config.goal.speed ||
         llvm::any_of(
             getConfigKeys(),
             [&](const ConfigKey &key) {
               return key.isPerNode() && config.isExplicit(key.name) &&
                      !StringRef(config.locate(key.name)).starts_with("preset");
             }) ||
         config.node != NodeConfig();
}

Error quantopt::chooseDecoderDefaults(QuantizeState &state) {
  QuantConfig config = state.getConfig();
  if (choosesScheme(config) || !net::isDecoder(state.getNetwork()))
    return Error::success();
  QO_TRY(config.applyOptions(Setting{"preset", {kDecoderPreset.str()}}));
  if (findConflict(state.getTarget(), state.getTarget().types, config.node,
                   /*hasWeights=*/true))
    return Error::success();
  for (const auto &[pattern, entry] : llvm::concat<Overrides::value_type>(
           config.customConfigs, config.layerOverrides)) {
    NodeConfig node = config.node;
    QO_TRY(applyOverride(entry, node));
    if (errorToBool(checkNodeConfig(node, [](StringRef) { return ""; })))
      return Error::success();
  }
  return state.setConfig(config);
}
