//===- HostTimes.cpp - Timing plans in the real runtime -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Planner/Planner.h"

#include "State/SampleSets.h"
#include "Verdict/RuntimeSessions.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Support/Job.h"

using namespace mlir;
using namespace quantopt;

static Expected<std::optional<ChosenRuntime>>
findRuntime(const QuantizeState &state) {
  if (!state.getConfig().isForHost || !getWitnesses(state))
    return std::nullopt;
  QO_ASSIGN(std::optional<ChosenRuntime> chosen,
            chooseRuntime(state.getConfig(), state.getTarget(),
                          *state.getModule().getContext()));
  return chosen && chosen->isTargets ? std::move(chosen) : std::nullopt;
}

Expected<bool> quantopt::canTimeOnHost(const QuantizeState &state) {
  QO_ASSIGN(std::optional<ChosenRuntime> chosen, findRuntime(state));
  return chosen.has_value();
}

Expected<std::vector<double>> quantopt::timeOnHost(ArrayRef<Attempt *> attempts,
                                                   Verifier &verifier,
                                                   QuantizeState &state) {
  // A plan gets about this many runs, within these times for all plans.
  constexpr double kRuns = 30, kLeastSeconds = 0.2, kMostSeconds = 10;
  QO_ASSIGN(std::optional<ChosenRuntime> chosen, findRuntime(state));
  std::vector<RuntimeSession> sessions;
  double seconds = 0;
  for (Attempt *attempt : attempts) {
    QO_TRY(verifier.revive(*attempt));
    // Only a finished network can be written, and no pass can go on from that.
    std::unique_ptr<Trial> trial = std::move(attempt->trial);
    QuantizeState &copy = trial->getState();
    copy.setStage(QuantizeState::Stage::Quantized);
    if (!hasRoomForSessions(copy))
      return std::vector<double>();
    // The check will tell why a file does not load or run.
    std::optional<RuntimeSession> session =
        llvm::expectedToOptional(
            openQuantized(copy, *chosen, /*isOptimized=*/true))
            .value_or(std::nullopt);
    if (!session)
      return std::vector<double>();
    sessions.push_back(std::move(*session));
    seconds += kRuns * attempt->totals.time / 1e9;
  }
  QO_ASSIGN(Sample sample, getWitnesses(state)->fetch(0)());
  std::vector<double> times =
      llvm::expectedToOptional(
          timeInTurn(sessions, sample,
                     std::clamp(seconds, kLeastSeconds, kMostSeconds)))
          .value_or(std::vector<double>());
  QO_TRY(checkNotCancelled());
  for (auto [attempt, time] : llvm::zip(attempts, times)) {
    time *= 1e9;
    net::PassLog::add("timed-plans", state.getModule().getLoc(), [&] {
      return llvm::formatv("{0} changed nodes take {1:f1} us in {2}, where "
                           "{3:f1} us were expected",
                           attempt->recipe.precisions->size(), time / 1e3,
                           chosen->runtime.title, attempt->totals.time / 1e3)
          .str();
    });
  }
  return times;
}
