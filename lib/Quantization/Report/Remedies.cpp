//===- Remedies.cpp - The layers at fault, and what helps -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Remedies.h"

#include "Config/ConfigKeys.h"
#include "Pipeline/Pipeline.h"
#include "Search/Blame.h"
#include "Search/Upgrades.h"
#include "State/Parts.h"
#include "Verdict/Summary.h"
#include "Verdict/Verdict.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Memory.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

namespace json = llvm::json;

static constexpr size_t kProbes = 48;
static constexpr size_t kMaxRemedies = 5;
/// Rounding anew moves a figure by about this many dB.
static constexpr double kLeastGain = 0.2;

namespace {

class RemedyFinder {
public:
  RemedyFinder(QuantizeState &origin, const QuantizeState &quantized,
               Judge &judge, const Judgement &start)
      : origin(origin), judge(judge),
        planner(origin, quantized, judge.getShapes()), start(start) {}

  Error run(ArrayRef<RoundingSite> sites, Remedies &remedies) {
    const ProgressCallback &progress =
        Host::get(*origin.getModule().getContext()).progress;
    std::vector<UpgradePlanner::Step> steps =
        planner.plan(sites, {}, kMaxRemedies, /*mindsCost=*/false);
    Upgrades all;
    std::optional<Outcome> best;
    for (auto [index, step] : llvm::enumerate(steps)) {
      if (progress)
        progress("Trying remedies", index, steps.size() + 1);
      // It is tried alone, so it cannot count on the steps before it.
      for (const std::string &name : step.site->nodes)
        step.upgrades.try_emplace(name, step.upgrades.begin()->second);
      QO_ASSIGN(Outcome outcome, tryOut(step.upgrades));
      if (!(outcome.sqnr >= start.getSqnr() + kLeastGain) ||
          outcome.sqnr == -HUGE_VAL)
        continue;
      merge(all, step.upgrades);
      json::Object fields = outcome.fields;
      fields["name"] = toValidUtf8(step.site->name);
      fields["cause"] = step.site->isWeights ? "rounding of its weights"
                                             : "rounding of its result";
      fields["effect"] = std::round(step.site->effect * 1000) / 1000;
      remedies.worst.push_back(std::move(fields));
      if (!best || outcome.sqnr > best->sqnr)
        best = std::move(outcome);
    }
    if (remedies.worst.size() > 1) {
      QO_ASSIGN(Outcome together, tryOut(all));
      if (together.sqnr >= best->sqnr + kLeastGain)
        best = std::move(together);
    }
    if (progress)
      progress("Trying remedies", steps.size() + 1, steps.size() + 1);
    if (best)
      remedies.best = std::move(best->fields);
    return Error::success();
  }

private:
  struct Outcome {
    double sqnr;
    json::Object fields;
  };

  Expected<Outcome> tryOut(const Upgrades &upgrades) {
    QuantConfig config = planner.apply(upgrades, origin.getConfig());
    config.measuresError = false;
    trimHeap();
    QO_ASSIGN(std::unique_ptr<Trial> trial, quantopt::tryOut(origin, config));
    QO_ASSIGN(Judgement verdict, judge.judgeLike(trial->getNetwork(), start));
    Summary summary = Summary::of(trial->getNetwork(), judge.getMultiplyAdds());
    json::Value all = config.toJson(/*withSampleKeys=*/true);
    json::Object keys;
    for (StringRef key :
         {kCustomConfigsKey, kLayerOverridesKey, StringRef("repair")})
      if (json::Value *value = all.getAsObject()->get(key))
        keys[key] = std::move(*value);
    double reached = verdict.getPlainSqnr();
    return Outcome{
        verdict.getSqnr(),
        json::Object{{"sqnr", toDecibels(reached)},
                     {"gain", toDecibels(reached - start.getPlainSqnr())},
                     {"integer_share", summary.integerShare},
                     {"bytes", std::llround(summary.bytes)},
                     {"config", std::move(keys)}}};
  }

  QuantizeState &origin;
  Judge &judge;
  UpgradePlanner planner;
  const Judgement &start;
};

} // namespace

Expected<Remedies> quantopt::findRemedies(QuantizeState &state, Judge &judge,
                                          const Judgement &verdict) {
  QO_ASSIGN(std::vector<RoundingSite> sites,
            blameRoundings(state, judge, verdict, kProbes));
  Remedies remedies;
  for (const RoundingSite &site : sites)
    remedies.effects[site.name] += site.effect;
  if (const auto &origin = state.getParts().subject.origin)
    QO_TRY(RemedyFinder(*origin, state, judge, verdict).run(sites, remedies));
  return remedies;
}
