//===- Remedies.cpp - Other plans that a report offers --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Remedies.h"

#include "Analysis/Speed.h"
#include "Config/ConfigKeys.h"
#include "Pipeline/Pipeline.h"
#include "Planner/Solver.h"
#include "Planner/Verifier.h"
#include "State/Parts.h"
#include "Verdict/Summary.h"
#include "Verdict/Verdict.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Json.h"
#include <deque>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
namespace json = llvm::json;

static constexpr size_t kMaxRemedies = 5;
/// A remedy must gain this many dB, since any new rounding moves the figure by
/// about as much.
static constexpr double kLeastGain = 0.2;
/// The curve of speed has the fastest plans that gain this many dB over ours.
static constexpr double kScoreSteps[] = {-HUGE_VAL, -4, 4, 12, 35};
/// The curve of size has the best plans of these shares of our bytes.
static constexpr double kSizeSteps[] = {0, 0.8, 1.3};

namespace {
class Explorer {
public:
  /// `base` is the float network without any plan, and `ours` is the plan that
  /// the report is about.
  Explorer(QuantizeState &base, Recipe ours, Judge &judge,
           const Judgement &verdict, Remedies &remedies)
      : search(base, quantizeTrial),
        verifier(search, Objective::forReport(base, *ours.precisions), &judge),
        ours(std::move(ours)), verdict(verdict), remedies(remedies) {}

  Error run(QuantizeState &quantized, ArrayRef<RoundingSite> sites,
            Grade grade) {
    verifier.judgeLike(verdict);
    QO_ASSIGN(Attempt start, verifier.begin());
    Estimates &estimates = verifier.estimates;
    mix = estimates.findMix(*ours.precisions);
    addPlan(ours, quantized, verdict)["grade"] = getGradeName(grade);
    if (!ours.precisions->empty()) {
      addPlan(start.recipe, start.trial->getState(), start.verdict);
      // The curves also need the errors of the roundings that our plan has
      // removed.
      QO_TRY(verifier.blame(start));
    }
    start.trial.reset();
    estimates.learn(mix, sites, Totals::toNoise(verdict.getScore()));
    QO_TRY(tryRemedies(sites));
    QO_TRY(traceCurves());
    if (grade != Grade::Good)
      QO_TRY(offerGoodPlan());
    showProgress(kMostTrials);
    return Error::success();
  }

private:
  static constexpr size_t kMostTrials =
      kMaxRemedies + 2 + std::size(kScoreSteps) + std::size(kSizeSteps);

  /// A plan that was tried, with the fields that a remedy has.
  struct Outcome {
    Recipe recipe;
    double sqnr;
    json::Object fields;
    /// This is set if the plan is good.
    std::optional<double> rating;
  };

  void showProgress(size_t done) const {
    if (const ProgressCallback &progress =
            Host::get(*search.state.getModule().getContext()).progress)
      progress("Trying other plans", done, kMostTrials);
  }

  /// Returns the keys that take the place of the user's overrides and goals.
  json::Object getKeys(const Recipe &recipe) const {
    json::Value all = search.spellOut(recipe).toJson(/*withSampleKeys=*/true);
    SmallVector<StringRef> names{kCustomConfigsKey, kLayerOverridesKey,
                                 "repair"};
    if (recipe.config.packsWeights)
      names.push_back("pack_weights");
    if (recipe.config.wideShare > 0)
      names.push_back("wide_share");
    json::Object keys;
    for (StringRef name : names)
      if (json::Value *value = all.getAsObject()->get(name))
        keys[name.str()] = std::move(*value);
    return keys;
  }

  json::Object &addPlan(const Recipe &recipe, QuantizeState &quantized,
                        const Judgement &judgement) {
    Summary summary = Summary::of(quantized.getNetwork(),
                                  verifier.getJudge()->getMultiplyAdds());
    json::Object fields{{"sqnr", toDecibels(judgement.getPlainSqnr())},
                        {"integer_share", summary.integerShare},
                        {"bytes", std::llround(summary.bytes)},
                        {"config", getKeys(recipe)}};
    Outcome &outcome =
        outcomes.emplace_back(recipe, judgement.getSqnr(), fields);
    outcome.fields["gain"] =
        toDecibels(judgement.getPlainSqnr() - verdict.getPlainSqnr());

    std::optional<double> speed =
        estimateSpeed(quantized, verifier.getShapes());
    fields["speed"] =
        speed ? json::Value(std::round(*speed * 100) / 100) : nullptr;
    fields["is_ours"] = remedies.plans.empty();
    fields["grade"] = getGradeName(judgement.getGrade());
    // A score of null says that there is no error.
    fields["score"] =
        toDecibels(Totals{Totals::toNoise(judgement.getScore())}.getScore());
    remedies.plans.push_back(std::move(fields));
    return *remedies.plans.back().getAsObject();
  }

  Expected<const Outcome *> tryOut(const Mix &next, bool packsWeights = false) {
    Recipe recipe = verifier.makeRecipe(next, packsWeights);
    for (const Outcome &known : outcomes)
      if (known.recipe.precisions == recipe.precisions &&
          known.recipe.config.packsWeights == recipe.config.packsWeights)
        return &known;
    showProgress(std::min(outcomes.size() - 1, kMostTrials - 1));
    QO_ASSIGN(Attempt attempt, verifier.verify(next, packsWeights));
    addPlan(attempt.recipe, attempt.trial->getState(), attempt.verdict);
    if (attempt.verdict.getGrade() == Grade::Good)
      outcomes.back().rating =
          verifier.objective.withAim(kGoodScore).rate(attempt.totals);
    return &outcomes.back();
  }

  Error tryRemedies(ArrayRef<RoundingSite> sites) {
    auto ranked = llvm::to_vector(llvm::make_pointer_range(sites));
    std::ranges::sort(ranked, {}, [](const RoundingSite *site) {
      return std::pair(-site->effect, site);
    });
    Mix all = mix;
    const Outcome *best = nullptr;
    size_t numTried = 0;
    for (const RoundingSite *site : ranked) {
      Mix alone = verifier.estimates.remove(*site, mix);
      Mix more = all;
      for (auto [together, needed, now] : llvm::zip_equal(more, alone, mix))
        together = together == now ? needed : together;
      // The remedy for a larger effect may have removed this rounding already.
      if (site->effect <= 0 || more == all)
        continue;
      if (numTried++ == kMaxRemedies)
        break;
      QO_ASSIGN(const Outcome *outcome, tryOut(alone));
      if (!(outcome->sqnr >= verdict.getSqnr() + kLeastGain) ||
          outcome->sqnr == -HUGE_VAL)
        continue;
      all = std::move(more);
      json::Object fields = outcome->fields;
      fields["name"] = toValidUtf8(site->name);
      fields["cause"] = site->isWeights ? "rounding of its weights"
                                        : "rounding of its result";
      fields["effect"] = std::round(site->effect * 1000) / 1000;
      remedies.worst.push_back(std::move(fields));
      if (!best || outcome->sqnr > best->sqnr)
        best = outcome;
    }
    if (!best)
      return Error::success();
    QO_ASSIGN(const Outcome *together, tryOut(all));
    remedies.best = json::Object(
        (together->sqnr >= best->sqnr + kLeastGain ? together : best)->fields);
    return Error::success();
  }

  Error traceCurves() {
    // The curves should not move while they are traced.
    const Estimates estimates = verifier.estimates;
    Totals own = estimates.predict(mix);
    Estimates unlowered = estimates;
    unlowered.dropNarrowerWeights();
    for (double step : kScoreSteps)
      QO_TRY(tryOut(chooseMix(unlowered, verifier.objective.withAim(
                                             own.getScore() + step)))
                 .takeError());
    for (double share : kSizeSteps) {
      Mix next =
          chooseMix(estimates, verifier.objective.withSize(share * own.bytes));
      bool hasHalfBytes =
          llvm::any_of(llvm::seq(next.size()), [&](size_t unit) {
            return estimates.get(next, unit).weightBits % 8 != 0;
          });
      QO_TRY(tryOut(next, hasHalfBytes && !ours.config.node.hasDynamicBlocks())
                 .takeError());
    }
    return Error::success();
  }

  /// Makes the cheapest good plan the remedy, as the default would choose it.
  Error offerGoodPlan() {
    Estimates unlowered = verifier.estimates;
    unlowered.dropNarrowerWeights();
    QO_TRY(
        tryOut(chooseMix(unlowered, verifier.objective.withAim(
                                        kGoodScore + Objective::kMargins[1])))
            .takeError());
    const Outcome &best =
        *std::ranges::max_element(outcomes, {}, &Outcome::rating);
    if (best.rating)
      remedies.best = json::Object(best.fields);
    return Error::success();
  }

  Search search;
  Verifier verifier;
  Recipe ours;
  Mix mix;
  const Judgement &verdict;
  Remedies &remedies;
  std::deque<Outcome> outcomes;
};
} // namespace

Expected<Remedies> quantopt::findRemedies(QuantizeState &state, Judge &judge,
                                          const Judgement &verdict,
                                          Grade grade) {
  QO_ASSIGN(std::vector<RoundingSite> sites,
            blameRoundings(state, judge, verdict));
  Remedies remedies;
  for (const RoundingSite &site : sites)
    remedies.effects[site.name] += site.effect;
  const auto &origin = state.getParts().subject.origin;
  if (!origin)
    return remedies;
  Recipe ours{origin->getConfig(),
              origin->getModule()->hasAttr(kFitWeightsAttr),
              readPrecisions(origin->getNetwork())};
  QO_ASSIGN(std::shared_ptr<QuantizeState> base, Trial::snapshot(*origin));
  QO_TRY(Search(*base, quantizeTrial)
             .settleOn({ours.config, ours.fitsWeights, Precisions()}));
  QO_TRY(
      Explorer(*base, ours, judge, verdict, remedies).run(state, sites, grade));
  return remedies;
}
