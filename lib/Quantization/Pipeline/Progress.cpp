//===- Progress.cpp - Around the passes of --quantize ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Pipeline/Progress.h"
#include "Search/Trial.h"
#include "State/Parts.h"
#include "Transforms/Plan.h"
#include "Transforms/SampleWatch.h"
#include "Transforms/StoredWitnesses.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Stage = QuantizeState::Stage;

/// Fails if the network needs statistics. Only a trial on a copy can tell, and
/// it is too late to calibrate once a pass has run.
static Error checkNeedsNoStatistics(QuantizeState &state) {
  return Trial::run(state,
                    [](QuantizeState &copy) -> Error {
                      QO_TRY(placeNodes(copy));
                      return chooseScales(copy);
                    })
      .takeError();
}

Error quantopt::openSeries(QuantizeState &state, bool needsWitnesses) {
  PipelineProgress &progress = state.getParts().progress;
  if (state.getStage() == Stage::Float)
    return makeError("the network has no statistics; run --calibrate first");
  bool isFirst = !state.getModule()->hasAttr(kLastStepAttr);
  // Saved statistics take the place of --calibrate.
  if (state.getStage() == Stage::Configured &&
      !state.getConfig().loadPaths.empty()) {
    QO_TRY(calibrateNetwork(state));
    warnOfUnusedSampleKeys(state);
  }
  if (state.getStage() == Stage::Configured && progress.endsEarly)
    QO_TRY(checkNeedsNoStatistics(state));
  if (isFirst) {
    QO_TRY(checkSamples(state));
    QO_TRY(checkGoalIsMeasurable(state));
  }
  state.removeObservers();
  progress.isOpen = true;
  if (isFirst) {
    warnOfUnusedKeys(state);
    state.clearPlan();
  } else {
    QO_TRY(checkPlan(state));
  }
  return needsWitnesses ? recoverWitnesses(state) : Error::success();
}

void quantopt::suspendSeries(QuantizeState &state) {
  // A pass leaves behind the constants that it has replaced.
  for (Operation *op : getAllOps(state.getBody()))
    if (isa<ConstantOp>(op) && op->use_empty())
      op->erase();
  state.insertObservers();
  state.setStage(state.getStage());
  PipelineProgress &progress = state.getParts().progress;
  progress.isOpen = progress.endsEarly = false;
}

void quantopt::finishSeries(QuantizeState &state) {
  ModuleOp module = state.getModule();
  PipelineProgress &progress = state.getParts().progress;
  progress.isOpen = false;
  progress.outcome = nullptr;
  progress.awaitsCheck = true;
  progress.areWeightsFitted = module->removeAttr(kFitWeightsAttr) != nullptr;
  Evidence &evidence = state.getParts().evidence;
  if (std::optional<SampleSplit> split = std::exchange(evidence.split, {});
      split && progress.areWeightsFitted)
    evidence.unfitted = split->copyUnfitted();
  if (evidence.witnesses && evidence.witnesses->areGenerated &&
      !state.getConfig().wantsNoise())
    module->setAttr(kRandomRangesAttr, UnitAttr::get(module.getContext()));
  state.setStage(Stage::Quantized);
}
