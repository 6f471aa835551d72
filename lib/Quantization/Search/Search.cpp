//===- Search.cpp - Passes that try configurations out --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Search.h"
#include "State/Parts.h"

#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Error follow(const Recipe &recipe, QuantizeState &state) {
  ModuleOp module = state.getModule();
  module->removeAttr(kFitWeightsAttr);
  if (recipe.fitsWeights)
    module->setAttr(kFitWeightsAttr, UnitAttr::get(module.getContext()));
  if (recipe.precisions)
    writePrecisions(*recipe.precisions, state.getNetwork());
  QO_TRY(state.setConfig(recipe.config));
  return attachNodeConfigs(state);
}

Expected<std::unique_ptr<Trial>> Search::tryOut(const Recipe &recipe) {
  return Trial::run(state, [&](QuantizeState &copy) -> Error {
    QO_TRY(follow(recipe, copy));
    if (const PipelineProgress &own = state.getParts().progress;
        !own.endsEarly && !own.isCopy)
      copy.getParts().progress.snapshots.emplace();
    return quantize(copy);
  });
}

QuantConfig Search::spellOut(const Recipe &recipe) const {
  return state.getParts().configuration.spellOut(
      recipe.config,
      recipe.precisions.value_or(readPrecisions(state.getNetwork())));
}

Error Search::settleOn(const Recipe &recipe, std::unique_ptr<Trial> outcome) {
  isSettled = true;
  PipelineProgress &progress = state.getParts().progress;
  progress.outcome = progress.endsEarly ? nullptr : std::move(outcome);
  return follow(recipe, state);
}
