//===- StoredWitnesses.cpp - Witnesses across processes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/StoredWitnesses.h"
#include "Analysis/Attention.h"
#include "Analysis/Reach.h"
#include "State/OwnSamples.h"
#include "State/Parts.h"
#include "State/SampleSets.h"
#include "State/Threads.h"
#include "Transforms/SampleWatch.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Support/Job.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace quantopt;

std::shared_ptr<const Witnesses>
quantopt::adoptWitnesses(Witnesses witnesses, const QuantConfig &config) {
  if (config.check == QuantConfig::Check::Off || witnesses.areGenerated)
    witnesses.replaceSamples({});
  witnesses.storeSamples(config.keepsSamples);
  return std::make_shared<Witnesses>(std::move(witnesses));
}

/// Reads the samples as calibration does, without running them. Fills `wanted`,
/// and returns the witnesses that these samples would have by themselves.
static Expected<Witnesses> rereadSamples(QuantizeState &state,
                                         Witnesses &wanted) {
  QO_ASSIGN(SampleSourcePtr samples, streamCalibrationSamples(state));
  QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
            Interpreter::create(state.getNetwork(), findUncalibrated(state)));
  QO_ASSIGN(samples, hidePadding(samples, state.getNetwork(), *interpreter,
                                 getNumThreads(state)));
  SampleWatch watch(*samples, state, &wanted);
  QO_TRY(forEachSample(watch, {getNumThreads(state)},
                       [](size_t, const Sample &, const RunInfo &) {
                         return Error::success();
                       }));
  return watch.takeWitnesses();
}

Error quantopt::recoverWitnesses(QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  Evidence &evidence = state.getParts().evidence;
  Witnesses wanted = evidence.witnesses ? *evidence.witnesses : Witnesses();
  bool areGiven = state.getGivenSamples() || config.isExplicit("data");
  if (config.check == QuantConfig::Check::Off || !evidence.ranRealSamples() ||
      wanted.hasSamples() || config.wantsNoise() ||
      (!areGiven &&
       ((config.data.empty() && !wantsOwnText(state)) || wanted.isEmpty())))
    return Error::success();

  Expected<Witnesses> found = rereadSamples(state, wanted);
  if (!found && areGiven)
    return found.takeError();
  if (!found) {
    QO_TRY(checkNotCancelled());
    evidence.whyWitnessesLack = "the samples cannot be read again (" +
                                toString(found.takeError()) + ")";
    state.getGivenSamples() = nullptr;
    return Error::success();
  }
  // States that the model has computed may differ in their last bits.
  bool areSame =
      wanted.hasSamples() || (state.getGivenSamples()->runsModel() &&
                              found->numSamples == wanted.numSamples);
  if (!areSame && !areGiven) {
    evidence.whyWitnessesLack =
        "'" + config.data + "' no longer holds the samples of calibration";
    return Error::success();
  }
  if (!areSame && !wanted.isEmpty())
    emitWarning(state.getModule().getLoc(),
                "the samples are not those that the statistics come from, so "
                "the check and the repair run on others; make sure that they "
                "are prepared in the same way");
  wanted.replaceSamples(*found);
  evidence.witnesses =
      adoptWitnesses(evidence.witnesses ? wanted : *found, config);
  return Error::success();
}

bool quantopt::haveSamplesMoved(QuantizeState &state, StringRef earlierPath) {
  Evidence &evidence = state.getParts().evidence;
  const QuantConfig &config = state.getConfig();
  if (!evidence.witnesses || evidence.witnesses->isEmpty() ||
      evidence.witnesses->hasSamples() || config.data == earlierPath ||
      config.wantsNoise() || llvm::sys::fs::exists(earlierPath))
    return false;
  Witnesses wanted = *evidence.witnesses;
  state.getGivenSamples() = nullptr;
  // Calibration reports a fault of the samples.
  std::optional<Witnesses> found =
      llvm::expectedToOptional(rereadSamples(state, wanted));
  if (!found || !wanted.hasSamples())
    return false;
  wanted.replaceSamples(*found);
  evidence.witnesses = adoptWitnesses(std::move(wanted), config);
  return true;
}
