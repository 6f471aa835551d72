//===- Check.cpp - How near a quantized network is to float ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Check.h"
#include "Analysis/Reach.h"

#include "Search/Blame.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;

static std::optional<double> measureAgreement(const Judge &judge,
                                              const Judge::Verdict &verdict) {
  std::vector<int64_t> expected;
  for (const auto &sample :
       ArrayRef(judge.getReference()).take_front(verdict.numSamples)) {
    if (sample.empty())
      return std::nullopt;
    const Shape &shape = sample.front().shape;
    if (!judge.getTaps().front().scoresTokens &&
        (shape.size() != 2 || shape[1] < 2 ||
         shape[1] != judge.getReference().front().front().shape[1]))
      return std::nullopt;
    llvm::append_range(expected, sample.front().classes);
  }
  if (expected.empty() || expected.size() != verdict.classes.size())
    return std::nullopt;
  double agreeing = 0;
  for (auto [ours, theirs] : llvm::zip_equal(verdict.classes, expected))
    agreeing += ours == theirs;
  return agreeing / static_cast<double>(expected.size());
}

CheckResult CheckResult::of(const QuantizeState &state, const Judge &judge,
                            const Judge::Verdict &verdict) {
  const auto &witnesses = state.getParts().evidence.witnesses;
  CheckResult result{.numSamples = verdict.numSamples,
                     .hasFewSamples =
                         witnesses && witnesses->numSamples < kEnoughSamples &&
                         !state.getConfig().node.hasDynamicBlocks(),
                     .topClassAgreement = measureAgreement(judge, verdict),
                     .multiplyAdds = judge.getMultiplyAdds(),
                     .shapes = judge.getShapes()};
  func::FuncOp network = state.getNetwork();
  NodeSet unrunnable = findUnrunnable(network);
  for (auto [name, value] :
       llvm::zip_equal(net::getOutputNames(network),
                       network.front().getTerminator()->getOperands()))
    if (unrunnable.contains(value.getDefiningOp()))
      result.unreached.push_back(name);
  for (auto [index, tap] : llvm::enumerate(judge.getTaps())) {
    Output &output = result.outputs.emplace_back(
        tap.name, std::nullopt, !tap.reader.empty(), result.unreached.empty());
    // A sample of another shape has left its sums at zero.
    auto isCompared = [&, index = index](size_t sample) {
      const Judge::Reading &expected = judge.getReference()[sample][index];
      return verdict.closeness[index][sample].reference > 0 ||
             compare(expected, expected).reference == 0;
    };
    if (llvm::any_of(llvm::seq(verdict.numSamples), isCompared))
      output.sqnr = -10 * std::log10(verdict.getTapNoise(index));
    if (tap.scoresTokens && output.sqnr) {
      output.divergence = verdict.getTapNoise(index) * kDivergencePerNoise;
      output.plainSqnr = verdict.scores.getSqnr();
    }
  }
  return result;
}

const CheckResult::Output *CheckResult::findWorst() const {
  auto worst = std::ranges::min_element(outputs, {}, &Output::sqnr);
  return worst == outputs.end() ? nullptr : &*worst;
}

bool CheckResult::isPoor() const {
  return !outputs.empty() &&
         findWorst()->sqnr < (hasFewSamples ? kGoodSqnr : kPoorSqnr);
}

Expected<Judge::Verdict> quantopt::judgeOnWitnesses(Judge &judge,
                                                    func::FuncOp network) {
  // What so few samples tell is good to about this many dB.
  constexpr double kDoubt = 3;
  QO_ASSIGN(Judge::Verdict verdict,
            judge.judge(network, Witnesses::kMaxCount / 2));
  if (verdict.getWorstSqnr() < kGoodSqnr + kDoubt)
    QO_TRY(judge.extend(verdict, network, SIZE_MAX));
  return verdict;
}

Expected<std::optional<double>>
quantopt::findInstability(Judge &judge, const Judge::Verdict &verdict) {
  constexpr double kRuinedSqnr = 10;
  if (verdict.getWorstSqnr() >= kRuinedSqnr)
    return std::nullopt;
  QO_ASSIGN(double stability, judge.measureStability());
  return stability < kPoorSqnr ? std::optional(stability) : std::nullopt;
}

static Error findCulprits(QuantizeState &state, const Judge &judge,
                          Judge::Verdict verdict, CheckResult &result) {
  constexpr size_t kProbes = 12;
  constexpr size_t kMaxNamed = 3;
  constexpr double kLeastNamedEffect = 0.05;
  // A few samples name a culprit as well, unless only a later one shows it.
  constexpr size_t kSamples = 2;
  if (verdict.getNoise(kSamples) >= verdict.getNoise() / 2)
    verdict.numSamples = std::min(verdict.numSamples, kSamples);
  QO_ASSIGN(std::vector<RoundingSite> sites,
            blameRoundings(state, judge, verdict, kProbes));
  std::map<std::string, double> effects;
  for (const RoundingSite &site : sites) {
    // Users know the layers that do the work.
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

Error quantopt::checkNetwork(QuantizeState &state, bool isFitted) {
  std::shared_ptr<const CheckResult> &known = state.getParts().subject.check;
  SampleSourcePtr witnesses = getWitnesses(state);
  if (!witnesses || state.getConfig().check == QuantConfig::Check::Off ||
      (known && !known->isPoor()))
    return Error::success();
  if (size_t count = countUnfitted(state);
      isFitted && count > 0 && state.getConfig().node.hasDynamicBlocks())
    witnesses = takeSamples(witnesses, count);
  Judge judge(state, *state.getReference(), witnesses);
  QO_ASSIGN(Judge::Verdict verdict,
            judgeOnWitnesses(judge, state.getNetwork()));
  CheckResult result = CheckResult::of(state, judge, verdict);
  QO_ASSIGN(result.instability, findInstability(judge, verdict));
  if (result.isPoor() && !result.instability)
    QO_TRY(findCulprits(state, judge, verdict, result));
  known = std::make_shared<CheckResult>(std::move(result));
  return Error::success();
}
