//===- HighEffort.cpp - Picks the best of several quantizations -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Judge.h"
#include "Phases.h"
#include "Trial.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"

#include <cmath>

using namespace quantopt;

namespace {
struct Candidate {
  QuantConfig config;
  /// By how much its noise must be less.
  double handicap = 1;
};
} // namespace

/// The given configuration first, and then other ways to set what is still at
/// its default.
static std::vector<Candidate> listCandidates(const QuantConfig &config) {
  using Mode = CalibrationConfig::Mode;
  std::vector<Candidate> candidates{{config}};
  if (config.node.weightOnly ||
      config.node.calibration != NodeConfig().calibration)
    return candidates;
  // The statistics have seen the samples, which flatters ranges that clip.
  for (auto [mode, handicap] :
       {std::pair(Mode::Histogram, 1.6), {Mode::Max, 1.0}})
    candidates.emplace_back(Candidate{config, handicap})
        .config.node.calibration.mode = mode;
  return candidates;
}

/// Fitting 8-bit weights gains about 1 dB, which takes many samples to tell
/// from chance. Convolutions can spare them, as each has many positions.
static bool needsMoreJudging(QuantizeState &state) {
  int64_t surplus = 0;
  for (mlir::Operation *node : net::getAllOps(state.getBody())) {
    if (!llvm::isa<net::WeightedOpInterface>(node))
      continue;
    bool isFine = state.getNodeConfig(node->getResult(0)).weights.bits >= 8;
    surplus += isFine && llvm::isa<net::ConvOp>(node) ? 1 : -1;
  }
  return surplus > 0;
}

Error quantopt::quantizeWithEffort(QuantizeState &state) {
  QO_ASSIGN(SampleSplit samples,
            splitSamples(state, needsMoreJudging(state) ? 2 : 5));
  std::vector<Candidate> candidates = listCandidates(state.getConfig());
  // Those set aside come first. Until weights are fitted, others can judge too.
  constexpr size_t kMaxJudging = 32;
  size_t numSetAside = samples.setAside->size();
  QO_ASSIGN(Judge judge,
            Judge::create(state, takeSamples(samples.all, candidates.size() == 1
                                                              ? numSetAside
                                                              : kMaxJudging)));

  std::unique_ptr<Trial> best;
  double least = HUGE_VAL;
  auto keepIfBetter = [&](std::unique_ptr<Trial> trial,
                          const Judge::Verdict &verdict) {
    if (double noise = verdict.getNoise(numSetAside); !best || noise < least)
      std::tie(best, least) = std::pair(std::move(trial), noise);
  };

  const QuantConfig *chosen = nullptr;
  double toBeat = HUGE_VAL;
  for (const auto &[config, handicap] : candidates) {
    QO_ASSIGN(std::unique_ptr<Trial> trial, Trial::run(state, config));
    QO_ASSIGN(Judge::Verdict verdict, judge.judge(trial->getNetwork()));
    if (chosen && verdict.getNoise() * handicap >= toBeat)
      continue;
    toBeat = verdict.getNoise() * handicap;
    chosen = &config;
    keepIfBetter(std::move(trial), verdict);
  }

  QO_ASSIGN(std::unique_ptr<Trial> fitted,
            Trial::run(state, *chosen, samples.toFit));
  QO_ASSIGN(Judge::Verdict verdict,
            judge.judge(fitted->getNetwork(), numSetAside));
  keepIfBetter(std::move(fitted), verdict);
  best->moveInto(state);
  return Error::success();
}
