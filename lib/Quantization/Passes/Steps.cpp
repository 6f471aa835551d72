//===- Steps.cpp - The work of the passes, as functions -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Steps.h"

#include "Analysis/Fingerprint.h"
#include "Integer/LowerToInteger.h"
#include "Pipeline/Pipeline.h"
#include "State/OwnSamples.h"
#include "State/Parts.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using Stage = QuantizeState::Stage;

LogicalResult quantopt::configure(QuantizeState &state,
                                  ArrayRef<Setting> options) {
  if (options.empty() && state.getModule()->hasAttr(net::kLastStepAttr))
    return success();
  QuantConfig ahead;
  ahead.peekOptions(options);
  if (failed(net::report(state.getModule().getLoc(),
                         state.loadEntry(ahead.entry))))
    return failure();
  return configureNetwork(state, options);
}

LogicalResult quantopt::calibrate(QuantizeState &state,
                                  SampleSourcePtr samples) {
  if (samples) {
    state.getGivenSamples() = std::move(samples);
    state.getParts().evidence.areSamplesGenerated = false;
  }
  return net::report(state.getModule().getLoc(), calibrateNetwork(state));
}

StatisticsFile quantopt::exportStatistics(QuantizeState &state) {
  state.removeObservers();
  StatisticsFile file{computeFingerprint(state.getNetwork()),
                      {state.getConfig().shard},
                      state.getStatistics()};
  if (const auto &witnesses = state.getParts().evidence.witnesses)
    file.witnesses = *witnesses;
  state.insertObservers();
  return file;
}

LogicalResult quantopt::importStatistics(QuantizeState &state,
                                         StatisticsFile file) {
  return net::report(state.getModule().getLoc(),
                     calibrateNetwork(state, std::move(file)));
}

static bool namesEvidence(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  return !state.getSamplesPath().empty() || !config.loadPaths.empty() ||
         !config.savePath.empty();
}

static bool needsRanges(const QuantizeState &state) {
  return !llvm::all_of(net::getNamedValues(state.getNetwork()),
                       [&](Value value) {
                         return state.getNodeConfig(value).keepsFloatTensors();
                       });
}

LogicalResult quantopt::chooseSampleFreeScheme(QuantizeState &state) {
  if (state.getStage() != Stage::Configured || namesEvidence(state) ||
      !needsRanges(state))
    return success();
  StringRef key = findSampleFreeKey(state);
  if (key.empty())
    return success();
  emitRemark(state.getModule().getLoc())
      << "no samples were given, so the model gets '" << key
      << "', which needs none; give 'data' to run more layers on integers";
  return configure(state, Setting{.key = key.str(),
                                  .values = {"true"},
                                  .origin = kRecordedOrigin.str()});
}

LogicalResult quantopt::calibrateIfNeeded(QuantizeState &state,
                                          const SampleProvider &samples) {
  Expected<SampleSourcePtr> source =
      samples ? openSamples(samples, state) : nullptr;
  if (!source)
    return net::report(state.getModule().getLoc(), source.takeError());
  if ((samples || namesEvidence(state) || needsRanges(state) ||
       wantsOwnText(state)) &&
      failed(calibrate(state, *source)))
    return failure();
  warnOfUnusedSampleKeys(state);
  return success();
}

LogicalResult quantopt::quantizeUpTo(QuantizeState &state, StringRef pass) {
  return net::report(state.getModule().getLoc(), runPassesUpTo(state, pass));
}

LogicalResult quantopt::quantize(QuantizeState &state) {
  return net::report(state.getModule().getLoc(), runAllPasses(state));
}

LogicalResult quantopt::lowerToInteger(QuantizeState &state,
                                       ArrayRef<Setting> options) {
  return lowerNetwork(state, options);
}

SmallVector<StringRef> quantopt::getQuantizePassNames() { return listPasses(); }
