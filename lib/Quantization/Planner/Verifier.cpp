//===- Verifier.cpp - Trying mixes on copies of a network -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Planner/Verifier.h"

#include "Analysis/Taps.h"
#include "Planner/BlockUnits.h"
#include "Planner/Times.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Support/FileLedger.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Test = Objective::Test;

static constexpr size_t kFewSamples = 8;

//===----------------------------------------------------------------------===//
// Judging
//===----------------------------------------------------------------------===//

Expected<SampleSourcePtr> Verifier::openSamples() {
  if (objective.test == Test::AllSamples)
    return openCalibrationSamples(state);
  if (objective.test != Test::FewSamples)
    return getWitnesses(state);
  // The samples that are set aside must have no part in the plan either.
  if (objective.trustsEstimates &&
      state.getConfig().effort == QuantConfig::Effort::High) {
    QO_ASSIGN(SampleSplit split, splitForFitting(state));
    return takeSamples(split.toFit, kFewSamples);
  }
  QO_ASSIGN(SampleSourcePtr samples, collectSamples(state));
  return takeSamples(samples, kFewSamples);
}

Error Verifier::observeShapes() {
  SampleSourcePtr samples = getWitnesses(state);
  if (!samples && state.getStage() == QuantizeState::Stage::Calibrated &&
      !state.hasImportedStatistics() && !state.getSamplesPath().empty() &&
      llvm::sys::fs::exists(state.getSamplesPath()) &&
      !isSpecialFile(state.getSamplesPath())) {
    QO_ASSIGN(samples, openCalibrationSamples(state));
  }
  if (!samples)
    return Error::success();
  Judge observer(state, state.getNetwork(), samples);
  QO_TRY(observer.judge(state.getNetwork(), 1).takeError());
  shapes = observer.getShapes();
  return Error::success();
}

Error Verifier::readLabels() {
  const Goal &goal = state.getConfig().goal;
  if (objective.test != Test::AllSamples || goal.labels.empty())
    return Error::success();
  QO_ASSIGN(labels, Labels::load(goal.labels, *judge->getSamples()));
  QO_ASSIGN(Judgement exact, judge->judge(state.getNetwork()));
  QO_TRY(labels.checkTellsAccuracy(exact.classes));
  leastMatches = static_cast<double>(labels.countMatches(exact.classes)) -
                 *goal.topOneDrop / 100 * static_cast<double>(labels.size()) -
                 1e-9;
  return Error::success();
}

Expected<Judgement> Verifier::runTest(func::FuncOp network) {
  switch (objective.test) {
  case Test::None:
    return Judgement();
  case Test::FewSamples:
    return judge->judge(network);
  case Test::AsUsed:
    return pattern ? judge->judgeLike(network, *pattern)
                   : judge->judgeAsUsed(network);
  case Test::AllSamples:
    break;
  }
  if (objective.repairs)
    return judge->judgeAsUsed(network, judge->getSamples()->size());
  const Goal &goal = state.getConfig().goal;
  bool evaluates = goal.topOneDrop && goal.labels.empty();
  QO_ASSIGN(
      Judgement verdict,
      judge->judge(network, evaluates && !goal.sqnr ? kFewSamples : SIZE_MAX));
  if (evaluates) {
    QO_ASSIGN(verdict.evaluation, judge->evaluate(network));
  }
  return verdict;
}

bool Verifier::meetsGoals(const Judgement &verdict) const {
  const Goal &goal = state.getConfig().goal;
  if (goal.sqnr &&
      !(verdict.getPlainSqnr() >= *goal.sqnr + Objective::kUnseenMargin))
    return false;
  if (objective.repairs && verdict.getGrade() != Grade::Good)
    return false;
  if (!goal.labels.empty())
    return static_cast<double>(labels.countMatches(verdict.classes)) >=
           leastMatches;
  return !goal.topOneDrop ||
         100 * verdict.evaluation->getLoss() <= *goal.topOneDrop;
}

Error Verifier::assess(Attempt &attempt) {
  QO_TRY(revive(attempt));
  QO_ASSIGN(attempt.verdict, runTest(attempt.trial->getNetwork()));
  const Judgement &verdict = attempt.verdict;
  if (objective.test == Test::None)
    return Error::success();
  if (objective.test != Test::AllSamples) {
    // An output of another shape is poor, whatever the others score.
    double score = verdict.getGrade() == Grade::Poor
                       ? std::min(verdict.getScore(), kPoorScore - 1)
                       : verdict.getScore();
    attempt.totals.noise = Totals::toNoise(score);
    attempt.reachesAim = !objective.aim || score >= *objective.aim;
    return Error::success();
  }
  const Goal &goal = state.getConfig().goal;
  if (goal.topOneDrop && goal.labels.empty() && !verdict.evaluation)
    return makeError("'goal.top1_drop' needs 'goal.labels'");
  // The estimates follow the figure that is further from its aim.
  double score = verdict.getPlainSqnr();
  if (objective.repairs)
    score = std::min(score, verdict.getScore() - kGoodScore + *objective.aim);
  attempt.totals.noise = Totals::toNoise(score);
  attempt.reachesAim = meetsGoals(verdict);
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Trying
//===----------------------------------------------------------------------===//

Recipe Verifier::makeRecipe(const Mix &mix, bool packsWeights) const {
  Recipe recipe{state.getConfig(), state.getModule()->hasAttr(kFitWeightsAttr),
                readPrecisions(state.getNetwork())};
  recipe.config.packsWeights |= packsWeights || recipe.config.goal.size;
  recipe.precisions->merge(estimates.getPrecisions(mix));
  return recipe;
}

Error Verifier::revive(Attempt &attempt) {
  if (attempt.trial)
    return Error::success();
  Recipe quiet = attempt.recipe;
  quiet.config.measuresError = false;
  QO_ASSIGN(attempt.trial, search.tryOut(quiet));
  return Error::success();
}

void Verifier::measureCosts(Attempt &attempt) {
  Totals predicted = estimates.predict(attempt.mix);
  attempt.totals.time =
      objective.leeway.mindsSpeed
          ? estimateTime(attempt.trial->getState(), getShapes())
          : predicted.time;
  // Unless a size is asked for, weights count by their bits, packed or not.
  attempt.totals.bytes = attempt.recipe.config.packsWeights
                             ? countGoalBytes(attempt.trial->getNetwork())
                             : predicted.bytes;
  estimates.correct(attempt.mix, attempt.totals);
  PassLog::add("trials", state.getModule().getLoc(), [&] {
    return llvm::formatv("{0} changed nodes give a score of {1:f1}, a time of "
                         "{2:f3} and {3:f0} bytes, where {4:f1}, {5:f3} and "
                         "{6:f0} were expected",
                         attempt.recipe.precisions->size(),
                         attempt.totals.getScore(), attempt.totals.time,
                         attempt.totals.bytes, predicted.getScore(),
                         predicted.time, predicted.bytes)
        .str();
  });
}

Expected<Attempt> Verifier::begin() {
  if (objective.test == Test::None) {
    QO_TRY(observeShapes());
  } else if (!judge) {
    QO_ASSIGN(SampleSourcePtr samples, openSamples());
    // A goal in dB is stated in the plain SQNR of the outputs.
    bool isPlain = objective.test == Test::AllSamples && !objective.repairs;
    judge =
        &ownJudge.emplace(state, state.getNetwork(), std::move(samples),
                          isPlain ? Judge::Mode::Plain : Judge::Mode::ByKind);
    QO_TRY(readLabels());
  }
  Attempt attempt{.recipe = makeRecipe({})};
  if (objective.leeway.choosesBlocks && objective.leeway.lowersWeights &&
      !objective.leeway.overridesUser) {
    QO_ASSIGN(Precisions tables, narrowTables(state));
    attempt.recipe.precisions->merge(tables);
  }
  QO_TRY(assess(attempt));
  // Later mixes use the same samples, unless a good result has let the judge
  // stop after too few.
  if (!pattern && attempt.verdict.getScore() < kGoodScore)
    pattern = attempt.verdict;
  QO_ASSIGN(estimates,
            Estimates::of(state, attempt.trial->getState(),
                          attempt.totals.noise, getShapes(), objective.leeway));
  attempt.mix.resize(estimates.units.size());
  measureCosts(attempt);
  objective.acceptsFair &=
      attempt.verdict.getPlainSqnr() >= Objective::kLeastFairSqnr;
  objective.start(attempt.totals, llvm::all_of(attempt.verdict.findings,
                                               [](const Finding &each) {
                                                 return each.kind ==
                                                        OutputKind::Classes;
                                               }));
  if (objective.acceptsFair)
    attempt.reachesAim = attempt.totals.getScore() >= *objective.aim;
  return attempt;
}

Expected<Attempt> Verifier::verify(Mix mix, bool packsWeights) {
  Attempt attempt{mix, makeRecipe(mix, packsWeights)};
  QO_TRY(assess(attempt));
  measureCosts(attempt);
  return attempt;
}

Error Verifier::blame(Attempt &attempt) {
  QO_TRY(revive(attempt));
  QuantizeState &quantized = attempt.trial->getState();
  QO_ASSIGN(
      std::vector<RoundingSite> sites,
      objective.trustsEstimates
          ? blameOnSamples(quantized, *judge, attempt.verdict, kFewSamples)
          : blameRoundings(quantized, *judge, attempt.verdict));
  constexpr double kLeastLoggedEffect = 0.02;
  for (const RoundingSite &site : sites)
    if (site.effect >= kLeastLoggedEffect)
      PassLog::add("culprits", state.getModule().getLoc(), [&] {
        return llvm::formatv("the {0} of '{1}' cause {2:P0} of the noise",
                             site.isWeights ? "weights" : "values", site.name,
                             site.effect)
            .str();
      });
  estimates.learn(attempt.mix, sites, attempt.totals.noise);
  estimates.correct(attempt.mix, attempt.totals);
  return Error::success();
}

Error Verifier::leaveCheck(Attempt &attempt) {
  if (objective.test != Test::AsUsed)
    return Error::success();
  QO_TRY(revive(attempt));
  QuantizeState &quantized = attempt.trial->getState();
  if (auto &check = quantized.getParts().subject.check; !check)
    check = std::make_shared<CheckResult>(
        CheckResult::of(quantized, *judge, attempt.verdict));
  return Error::success();
}

Error Verifier::confirm(Attempt &attempt) {
  if (objective.test != Test::AsUsed || !objective.aim || !attempt.reachesAim ||
      std::exchange(attempt.isConfirmed, true))
    return Error::success();
  QO_TRY(leaveCheck(attempt));
  QuantizeState &quantized = attempt.trial->getState();
  auto &check = quantized.getParts().subject.check;
  CheckResult result = *check;
  QO_TRY(crossValidate(search, attempt.recipe, quantized, result));
  // With few samples, only a good result is sure not to be poor.
  if (result.getGrade() == Grade::Poor)
    objective.aim = kGoodScore;
  if (result.getGrade() != Grade::Good && *objective.aim >= kGoodScore) {
    attempt.reachesAim = false;
    attempt.totals.noise = Totals::toNoise(result.verdict.getScore());
    estimates.correct(attempt.mix, attempt.totals);
  }
  check = std::make_shared<CheckResult>(std::move(result));
  return Error::success();
}
