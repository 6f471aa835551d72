//===- Check.cpp - How near a quantized network is to float ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Check.h"
#include "Analysis/Attention.h"
#include "Analysis/Reach.h"
#include "Search/Search.h"
#include "State/Threads.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Job.h"
#include "llvm/Support/Threading.h"

#include "Search/Blame.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Memory.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;

static bool hasStaticRanges(func::FuncOp network) {
  return llvm::any_of(net::getAllOps(network.front()),
                      [](Operation *op) { return isa<net::QuantizeOp>(op); });
}

CheckResult CheckResult::of(const QuantizeState &state, const Judge &judge,
                            Judgement judgement) {
  const auto &witnesses = state.getParts().evidence.witnesses;
  CheckResult result{.measured = judgement,
                     .samples = judge.getSamples(),
                     .verdict = std::move(judgement),
                     .isFlattered = witnesses &&
                                    witnesses->numSamples < kEnoughSamples &&
                                    hasStaticRanges(state.getNetwork()),
                     .multiplyAdds = judge.getMultiplyAdds(),
                     .shapes = judge.getShapes(),
                     .work = judge.getWork()};
  func::FuncOp network = state.getNetwork();
  NodeSet unrunnable = findUnrunnable(network);
  for (auto [name, value] :
       llvm::zip_equal(net::getOutputNames(network),
                       network.front().getTerminator()->getOperands()))
    if (unrunnable.contains(value.getDefiningOp()))
      result.unreached.push_back(name);
  return result;
}

Grade CheckResult::getGrade() const {
  Grade grade = verdict.getGrade();
  return grade == Grade::Fair && isFlattered && !verdict.evaluation
             ? Grade::Poor
             : grade;
}

Expected<std::optional<double>>
quantopt::findInstability(Judge &judge, const Judgement &judgement) {
  constexpr double kRuinedSqnr = 10;
  if (judgement.getSqnr() >= kRuinedSqnr || judgement.evaluation)
    return std::nullopt;
  QO_ASSIGN(double stability, judge.measureStability());
  return stability < kPoorScore ? std::optional(stability) : std::nullopt;
}

static Error findCulprits(QuantizeState &state, const Judge &judge,
                          CheckResult &result) {
  constexpr size_t kMaxNamed = 3;
  constexpr double kLeastNamedEffect = 0.05;
  // The first sample and the worst one name a culprit as well as many.
  constexpr size_t kSamples = 2;
  QO_ASSIGN(std::vector<RoundingSite> sites,
            blameOnSamples(state, judge, result.verdict, kSamples));
  std::map<std::string, double> effects;
  for (const RoundingSite &site : sites) {
    // The effect is charged to a layer that multiplies, since users know those.
    auto layer =
        std::ranges::max_element(site.nodes, {}, [&](const std::string &name) {
          return std::pair(name == site.name &&
                               result.multiplyAdds.lookup(name) > 0,
                           result.multiplyAdds.lookup(name));
        });
    if (site.effect > 0)
      effects[layer == site.nodes.end() ? site.name : *layer] += site.effect;
  }
  result.culprits.assign(effects.begin(), effects.end());
  std::ranges::sort(result.culprits, {}, [](const auto &culprit) {
    return std::pair(-culprit.second, culprit.first);
  });
  while (result.culprits.size() > kMaxNamed ||
         (result.culprits.size() > 1 &&
          result.culprits.back().second < kLeastNamedEffect))
    result.culprits.pop_back();
  return Error::success();
}

static Expected<CheckResult> checkOn(QuantizeState &state,
                                     SampleSourcePtr samples) {
  Judge judge(state, *state.getReference(), std::move(samples));
  QO_ASSIGN(Judgement judgement, judge.judgeAsUsed(state.getNetwork()));
  CheckResult result = CheckResult::of(state, judge, std::move(judgement));
  QO_ASSIGN(result.instability, findInstability(judge, result.verdict));
  if (result.getGrade() == Grade::Poor && !result.instability)
    QO_TRY(findCulprits(state, judge, result));
  return result;
}

static void markUnseen(CheckResult &result) {
  result.numUnseen = result.verdict.numSamples;
  for (Finding &finding : result.verdict.findings)
    if (finding.use == Use::Samples)
      finding.scope.insert(finding.scope.find(' '), " unseen");
}

/// Weights have a third of their usual error on the samples that they were
/// fitted to. So those samples count only if they show a fault that the few
/// unfitted ones miss.
static Expected<CheckResult> checkFitted(QuantizeState &state,
                                         SampleSourcePtr witnesses) {
  // A network with less work than this is also checked on the fitted samples,
  // which may hold rare cases.
  constexpr double kCheapWork = 1e7;
  QO_ASSIGN(std::unique_ptr<Interpreter> interpreter,
            interpretRunnable(*state.getReference()));
  QO_ASSIGN(SampleSourcePtr unfitted,
            hidePadding(state.getParts().evidence.unfitted,
                        *state.getReference(), *interpreter,
                        getNumThreads(state)));
  interpreter.reset();
  QO_ASSIGN(CheckResult result, checkOn(state, unfitted));
  markUnseen(result);
  if (!witnesses || result.work > kCheapWork || result.verdict.evaluation)
    return result;
  QO_ASSIGN(CheckResult seen, checkOn(state, witnesses));
  return seen.getGrade() < result.getGrade() ? seen : result;
}

/// Quantizes a copy with ranges from all `samples` but those from `first` to
/// `end`. Returns null if the other samples leave a range unknown.
static Expected<std::unique_ptr<Trial>>
quantizeWithout(Search &origin, Recipe recipe, SampleSource &samples,
                size_t first, size_t end) {
  std::vector<Sample> others;
  for (size_t index : llvm::seq(samples.size()))
    if (index < first || index >= end) {
      QO_ASSIGN(others.emplace_back(), samples.fetch(index)());
    }
  recipe.config.measuresError = false;
  recipe.config.shard = {};
  auto work = [&](QuantizeState &copy) -> Error {
    QO_TRY(recalibrate(copy, makeMemorySamples(std::move(others))));
    return origin.quantize(copy);
  };
  // What the passes say of the copy is not true of the user's model.
  ScopedDiagnosticHandler silence(
      origin.state.getModule().getContext(),
      [thread = llvm::get_threadid()](Diagnostic &) {
        return success(llvm::get_threadid() == thread);
      });
  std::optional<std::unique_ptr<Trial>> trial =
      llvm::expectedToOptional(Search(origin.state, work).tryOut(recipe));
  QO_TRY(checkNotCancelled());
  return trial ? std::move(*trial) : nullptr;
}

Error quantopt::crossValidate(Search &origin, const Recipe &recipe,
                              QuantizeState &quantized, CheckResult &result) {
  if (std::exchange(result.isValidated, true) || result.verdict.evaluation ||
      result.verdict.findings.empty() ||
      result.verdict.getGrade() == Grade::Poor)
    return Error::success();
  constexpr size_t kFolds = 4;
  // Ranges from many samples hold for others, so much work is spent only if
  // there are few samples.
  constexpr double kLittleWork = 4e9, kMaxWorkIfFew = 4e11;
  uint64_t numCalibrated = quantized.getParts().evidence.witnesses->numSamples;
  size_t size = result.samples->size();
  double work = result.work * static_cast<double>(size);
  if (!hasStaticRanges(quantized.getNetwork()) || size < kFolds ||
      size < std::min(numCalibrated - numCalibrated / kFolds,
                      2 * kEnoughSamples) ||
      work > (result.isFlattered ? kMaxWorkIfFew : kLittleWork))
    return Error::success();

  Judge judge(quantized, *quantized.getReference(), result.samples);
  Judgement unseen;
  for (size_t fold : llvm::seq(work * kFolds < kLittleWork ? kFolds : 1)) {
    size_t end = llvm::divideCeil((fold + 1) * size, kFolds);
    QO_ASSIGN(std::unique_ptr<Trial> trial,
              quantizeWithout(origin, recipe, *result.samples,
                              unseen.numSamples, end));
    if (!trial)
      return Error::success();
    // The float network is about to run beside both copies.
    trial->getState().getStatistics() = {};
    trimHeap();
    QO_TRY(judge.extend(unseen, trial->getNetwork(), end));
  }
  llvm::copy_if(result.measured.findings, std::back_inserter(unseen.findings),
                [](const Finding &each) { return each.use != Use::Samples; });
  unseen.sortFindings();
  result.isFlattered = false;
  // A copy rounds in its own way, which moves its figures by this many dB.
  constexpr double kChance = 1.5;
  if (unseen.getGrade() == result.verdict.getGrade() ||
      (unseen.getGrade() < result.verdict.getGrade() &&
       unseen.getSqnr() + kChance < result.verdict.getSqnr())) {
    result.verdict = std::move(unseen);
    markUnseen(result);
  }
  return Error::success();
}

Error quantopt::checkNetwork(QuantizeState &state, Trial::Work quantize) {
  std::shared_ptr<const CheckResult> &known = state.getParts().subject.check;
  SampleSourcePtr witnesses = getWitnesses(state);
  if (state.getConfig().check == QuantConfig::Check::Off ||
      (!witnesses && !Host::get(*state.getModule().getContext()).evaluate))
    return Error::success();
  CheckResult result;
  if (state.getParts().evidence.unfitted) {
    QO_ASSIGN(result, checkFitted(state, witnesses));
  } else {
    // The planner has judged its outcome, but has named no culprits.
    if (known && known->getGrade() != Grade::Poor) {
      result = *known;
    } else {
      QO_ASSIGN(result,
                checkOn(state, witnesses ? witnesses : makeMemorySamples({})));
    }
    if (const auto &origin = state.getParts().subject.origin;
        origin && !state.getParts().progress.areWeightsFitted) {
      Search search(*origin, quantize);
      QO_TRY(crossValidate(search, {origin->getConfig()}, state, result));
    }
  }
  known = std::make_shared<CheckResult>(std::move(result));
  return Error::success();
}
