//===- Pipeline.cpp - The passes of --quantize, in order ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipeline/Pipeline.h"
#include "Transforms/StoredWitnesses.h"

#include "Rewrite/RewriteQuantized.h"
#include "Search/Check.h"
#include "Search/Search.h"
#include "State/Parts.h"
#include "Transforms/FitWeights.h"
#include "Transforms/PlanAttributes.h"
#include "Transforms/SampleWatch.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Stage = QuantizeState::Stage;

namespace {
/// A search quantizes copies, through all the transforms. So searches go first.
struct Step {
  StringRef name;
  Error (*search)(Search &);
  Error (*transform)(QuantizeState &);
};
} // namespace

static constexpr Step kSteps[] = {
    {.name = "choose-precision", .search = choosePrecision},
    {.name = "widen-layers", .search = widenLayers},
    {.name = "repair-layers", .search = repairLayers},
    {.name = "choose-regions", .search = chooseRegions},
    {.name = "try-high-effort", .search = tryHighEffort},
    {.name = "stretch-attention", .transform = stretchAttention},
    {.name = "place-nodes", .transform = placeNodes},
    {.name = "trim-flat-tails", .transform = trimFlatTails},
    {.name = "equalize-channels", .transform = equalizeChannels},
    {.name = "choose-scales", .transform = chooseScales},
    {.name = "share-tables", .transform = shareTables},
    {.name = "rewrite-quantized",
     .transform = [](QuantizeState &state) -> Error {
       QO_TRY(fitWeights(state));
       return rewriteQuantized(state);
     }},
};

static Error runTransforms(ArrayRef<Step> steps, QuantizeState &state) {
  for (const Step &step : steps) {
    if (!step.transform)
      continue;
    PassLog log(step.name, state.getModule().getLoc());
    QO_TRY(step.transform(state));
  }
  return Error::success();
}

static Error quantizeCopy(QuantizeState &copy) {
  return runTransforms(kSteps, copy);
}

static Error run(ArrayRef<Step> steps, QuantizeState &state) {
  Search search(state, quantizeCopy);
  for (const Step &step : steps) {
    if (!step.search)
      continue;
    PassLog log(step.name, state.getModule().getLoc());
    QO_TRY(step.search(search));
  }
  // The report needs the network as it is before the first transform.
  if (llvm::is_contained(
          llvm::make_pointer_range(steps),
          llvm::find_if(kSteps, std::mem_fn(&Step::transform)))) {
    QO_ASSIGN(state.getParts().subject.origin, Trial::snapshot(state));
  }
  std::unique_ptr<Trial> outcome = search.takeOutcome();
  if (!outcome || steps.back().name != kLastStep)
    return runTransforms(steps, state);
  outcome->moveInto(state);
  return Error::success();
}

SmallVector<StringRef> quantopt::listSteps() {
  return llvm::map_to_vector(kSteps, std::mem_fn(&Step::name));
}

/// The number of steps up to and with the one named `name`.
static Expected<size_t> countUpTo(StringRef name) {
  SmallVector<StringRef> names = listSteps();
  const auto *found = llvm::find(names, name);
  if (found == names.end())
    return makeError("'{0}' is no pass of --quantize{1}", name,
                     suggestNearest(name, names));
  return found - names.begin() + 1;
}

static Expected<size_t> countDone(const QuantizeState &state) {
  if (state.getStage() >= Stage::Quantized)
    return std::size(kSteps);
  auto name = state.getModule()->getAttrOfType<StringAttr>(kLastStepAttr);
  if (!name)
    return 0;
  if (name == kLastStep)
    return makeError("'{0}' cannot be '{1}'", kLastStepAttr, kLastStep);
  return inContext(kLastStepAttr, countUpTo(name));
}

Expected<std::unique_ptr<Trial>> quantopt::tryOut(QuantizeState &origin,
                                                  const QuantConfig &config) {

  return Search(origin, quantizeCopy)
      .tryOut({config, origin.getModule()->hasAttr(kFitWeightsAttr)});
}

Error quantopt::runSteps(QuantizeState &state, StringRef last) {
  if (state.getStage() == Stage::Float)
    return makeError("the network has no statistics; run --calibrate first");
  QO_ASSIGN(size_t done, countDone(state));
  QO_ASSIGN(size_t end, countUpTo(last));
  if (done == 0) {
    QO_TRY(checkSamples(state));
    QO_TRY(checkGoalIsMeasurable(state));
  }
  state.removeObservers();
  if (done == 0)
    warnOfUnusedKeys(state);
  if (state.getModule()->removeAttr(kLastStepAttr))
    QO_TRY(takePlan(state));
  else
    state.clearPlacements();
  if (done >= end)
    return Error::success();
  // Only the searches and the check run the witnesses.
  if (kSteps[done].search || last == kLastStep)
    QO_TRY(recoverWitnesses(state));
  return run(ArrayRef(kSteps).slice(done, end - done), state);
}

/// Those that a pass has replaced.
static void eraseUnusedConstants(Block &body) {
  for (Operation *op : getAllOps(body))
    if (isa<ConstantOp>(op) && op->use_empty())
      op->erase();
}

Error quantopt::advanceTo(QuantizeState &state, StringRef last) {
  QO_ASSIGN(size_t done, countDone(state));
  QO_ASSIGN(size_t end, countUpTo(last));
  if (done >= end)
    return Error::success();
  // Some networks need no statistics. Only a try tells, and it is too late to
  // calibrate once a pass has run.
  if (state.getStage() == Stage::Configured && last != kLastStep)
    QO_TRY(Trial::run(state, [](QuantizeState &copy) -> Error {
             QO_TRY(placeNodes(copy));
             return chooseScales(copy);
           }).takeError());
  QO_TRY(runSteps(state, last));

  ModuleOp module = state.getModule();
  if (last == kLastStep) {
    bool isFitted = module->removeAttr(kFitWeightsAttr) != nullptr;
    state.clearPlacements();
    Evidence &evidence = state.getParts().evidence;
    evidence.split.reset();
    if (evidence.witnesses && evidence.witnesses->areGenerated &&
        !state.getConfig().wantsNoise())
      module->setAttr(kRandomRangesAttr, UnitAttr::get(module.getContext()));
    state.setStage(Stage::Quantized);
    return checkNetwork(state, isFitted);
  }
  eraseUnusedConstants(state.getBody());
  QO_TRY(writePlan(state));
  state.insertObservers();
  state.setStage(state.getStage());
  module->setAttr(kLastStepAttr, StringAttr::get(module.getContext(), last));
  return Error::success();
}
