//===- HighEffort.cpp - Picks the best of several quantizations -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Config/ConfigKeys.h"
#include "Search/Search.h"

#include "Judge/Judge.h"
#include "State/OwnSamples.h"
#include "State/SampleSets.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// The statistics have seen the samples, which flatters ranges that clip. So
/// the ranges of the histogram calibrator must win by 2 dB.
static constexpr double kClippingHandicap = 1.6;
/// Each candidate runs up to this many samples. More seldom change the ranking.
static constexpr size_t kMaxJudgingSamples = 32;

namespace {
struct Candidate {
  Recipe recipe;
  /// The candidate's noise is multiplied by this factor before it is compared.
  double handicap = 1;
};
} // namespace

/// Returns the given configuration, followed by other calibrators if the user
/// has chosen none.
static std::vector<Candidate> listCandidates(const QuantConfig &config) {
  using Mode = CalibrationConfig::Mode;
  std::vector<Candidate> candidates{{{config}}};
  if (config.node.keepsFloatTensors() ||
      config.node.calibration != NodeConfig().calibration)
    return candidates;
  for (auto [mode, handicap] :
       {std::pair(Mode::Histogram, kClippingHandicap), {Mode::Max, 1.0}})
    candidates.emplace_back(Candidate{{config}, handicap})
        .recipe.config.node.calibration.mode = mode;
  return candidates;
}

static void logTrial(const Recipe &recipe, double noise, Location loc) {
  PassLog::add("trials", loc, [&] {
    return llvm::formatv("'{0}' ranges{1} give {2:f1} dB",
                         recipe.config.node.calibration.getCalibratorName(),
                         recipe.fitsWeights ? " with fitted weights" : "",
                         -10 * std::log10(noise))
        .str();
  });
}

Error quantopt::tryHighEffort(Search &search) {
  QuantizeState &state = search.state;
  if (state.getConfig().effort != QuantConfig::Effort::High)
    return Error::success();
  // Without samples, an effort that the user has not named is simply left out.
  const QuantConfig &config = state.getConfig();
  if ((isInPreset(config, "effort") ||
       (config.node.hasDynamicBlocks() && !config.isExplicit("effort"))) &&
      state.getStage() != QuantizeState::Stage::Calibrated &&
      !wantsOwnText(state))
    return Error::success();
  QO_ASSIGN(bool isReal, hasRealSamples(state));
  if (!isReal) {
    emitWarning(state.getModule().getLoc(),
                "'effort=high' is left out, as it would fit the weights to "
                "random samples; use --calibrate=data=PATH");
    return Error::success();
  }
  // Dynamic blocks have no ranges to choose, and always gain from a fit.
  if (state.getConfig().node.hasDynamicBlocks())
    return search.settleOn({state.getConfig(), /*fitsWeights=*/true});
  QO_ASSIGN(SampleSplit samples, splitForFitting(state));
  std::vector<Candidate> candidates = listCandidates(state.getConfig());
  // The samples that are set aside come first. Until weights are fitted, the
  // other samples can judge too.
  size_t numSetAside = samples.setAside->size();
  Judge judge(state, state.getNetwork(),
              takeSamples(samples.all, candidates.size() == 1
                                           ? numSetAside
                                           : kMaxJudgingSamples));

  Recipe winner;
  std::unique_ptr<Trial> best;
  double least = HUGE_VAL;
  auto keepIfBetter = [&](const Recipe &recipe, std::unique_ptr<Trial> trial,
                          const Judgement &verdict) {
    if (double noise = judge.narrow(verdict, numSetAside).getNoise();
        !best || noise < least)
      std::tie(winner, best, least) =
          std::tuple(recipe, std::move(trial), noise);
  };

  std::optional<Recipe> chosen;
  double toBeat = HUGE_VAL;
  for (const auto &[recipe, handicap] : candidates) {
    QO_ASSIGN(std::unique_ptr<Trial> trial, search.tryOut(recipe));
    QO_ASSIGN(Judgement verdict, judge.judge(trial->getNetwork()));
    logTrial(recipe, judge.narrow(verdict, numSetAside).getNoise(),
             state.getModule().getLoc());
    if (chosen && verdict.getNoise() * handicap >= toBeat)
      continue;
    toBeat = verdict.getNoise() * handicap;
    chosen = recipe;
    keepIfBetter(recipe, std::move(trial), verdict);
  }

  chosen->fitsWeights = true;
  QO_ASSIGN(std::unique_ptr<Trial> fitted, search.tryOut(*chosen));
  QO_ASSIGN(Judgement verdict, judge.judge(fitted->getNetwork(), numSetAside));
  logTrial(*chosen, verdict.getNoise(), state.getModule().getLoc());
  keepIfBetter(*chosen, std::move(fitted), verdict);
  return search.settleOn(winner, std::move(best));
}
