//===- Planner.cpp - Choosing the precision of each layer -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// 1. The planner tries the configured plan. That tells which options each node
//    has, and what they should cost in noise, time and bytes.
// 2. It then takes the steps that need no blame: to the fastest plan, and to
//    dynamic activations if the result falls short. Without a goal, most models
//    are done here.
// 3. Otherwise it measures the effect of each rounding. It then tries the mix
//    that the estimates favour, and corrects them, until none promises more.
// 4. It keeps the tried mix that the objective rates highest.
//
//===----------------------------------------------------------------------===//

#include "Planner/Planner.h"

#include "Planner/Solver.h"
#include "Planner/Times.h"
#include "quantopt/Quantization/Host.h"
#include <deque>

using namespace mlir;
using namespace quantopt;
using net::PlacementKind;

namespace {
class Planner {
public:
  Planner(Search &search, const Objective &given)
      : search(search), state(search.state), goal(state.getConfig().goal),
        verifier(search, given), objective(verifier.objective),
        estimates(verifier.estimates) {}

  Error run() {
    QO_ASSIGN(tried.emplace_back(), verifier.begin());
    if (objective.trustsEstimates)
      return followEstimates();
    QO_ASSIGN(bool cannotSteer, isUnstable());
    if (cannotSteer)
      return playSafe();
    if (!objective.hasGoal || !tried.front().reachesAim)
      QO_TRY(takeFreeSteps());
    QO_TRY(keepUpWithFloat());
    QO_TRY(confirmBest());
    if (objective.hasGoal || (objective.repairs && !isSettled(tried.back())))
      QO_TRY(refine());
    QO_TRY(keepUpWithFloat());
    QO_TRY(checkGoals());
    QO_TRY(raceOnHost());
    QO_TRY(verifier.leaveCheck(getBest()));
    return settleOn(getBest());
  }

private:
  double rate(const Attempt &attempt) const {
    return objective.rate(attempt.totals, attempt.reachesAim);
  }

  Attempt &getBest() {
    return *std::ranges::max_element(
        tried, {}, [&](const Attempt &each) { return rate(each); });
  }

  /// A mix that was picked for its score on these samples needs a margin.
  bool isSettled(const Attempt &attempt) const {
    double margin = tried.front().totals.getScore() < kGoodScore
                        ? Objective::kRepairMargin
                        : 0;
    return attempt.reachesAim &&
           attempt.totals.getScore() >= kGoodScore + margin;
  }

  /// A new blame often mends the first failure.
  bool haveEstimatesFailed() const { return numFailures >= 2; }

  bool hasTried(const Mix &mix) const {
    Precisions precisions = *verifier.makeRecipe(mix).precisions;
    return llvm::any_of(tried, [&](const Attempt &each) {
      return each.recipe.precisions == precisions;
    });
  }

  /// Tries `mix`. Each copy holds quantized weights, so of the earlier copies
  /// only the best is kept.
  Error verify(Mix mix) {
    for (Attempt *best = &getBest(); Attempt &each : tried)
      if (&each != best)
        each.trial.reset();
    QO_ASSIGN(Attempt attempt, verifier.verify(std::move(mix)));
    noteShortfall(attempt);
    tried.push_back(std::move(attempt));
    return Error::success();
  }

  /// The estimates follow the attempt that was tried or blamed last.
  void noteShortfall(const Attempt &attempt) {
    hiddenShortfall =
        objective.test == Objective::Test::AsUsed && objective.aim == kGoodScore
            ? attempt.verdict.getHiddenShortfall()
            : 0;
  }

  Error confirmBest() {
    for (Attempt *best = nullptr; best != &getBest();) {
      best = &getBest();
      QO_TRY(verifier.confirm(*best));
    }
    return Error::success();
  }

  /// Whether the float network's own outputs are too unstable to guide a
  /// search.
  Expected<bool> isUnstable() {
    if (!objective.repairs || objective.hasGoal)
      return false;
    const Judgement &verdict = tried.front().verdict;
    QO_ASSIGN(std::optional<double> instability,
              findInstability(*verifier.getJudge(), verdict));
    return instability ||
           (objective.leeway.mindsSpeed &&
            llvm::any_of(verdict.findings, std::mem_fn(&Finding::isUnsteady)));
  }

  /// No trial can show what integers do to an unstable network. So if speed
  /// counts, this settles on float arithmetic.
  Error playSafe() {
    if (Mix floats = findFloats();
        objective.leeway.mindsSpeed && !hasTried(floats))
      QO_TRY(verify(std::move(floats)));
    QO_TRY(verifier.leaveCheck(tried.back()));
    return settleOn(tried.back());
  }

  Mix findFastest(const Estimates &view) const {
    return solve(view,
                 {0, 1 / tried.front().totals.time, objective.getBytePrice()});
  }

  /// Returns the mix that has float arithmetic with small weights.
  Mix findFloats() const {
    constexpr double kProhibitive = 1e3;
    Estimates view = estimates;
    view.scaleIntegerTimes(kProhibitive);
    return findFastest(view);
  }

  /// Returns the mix of `findFloats` if it should be tried before `mix`. It
  /// should if it is cheaper and stands a chance, or if the estimates have
  /// failed although nothing was ruined, as they do for speech.
  std::optional<Mix> findRetreat(const Mix &mix) const {
    if (!objective.leeway.mindsSpeed || !objective.repairs || objective.hasGoal)
      return std::nullopt;
    Mix retreat = findFloats();
    Totals totals = estimates.predict(retreat);
    Totals rival = estimates.predict(mix);
    bool hasChance = totals.getScore() + 2 * Objective::kFailure >= kGoodScore;
    totals.noise = rival.noise;
    bool isCheaper = objective.rate(totals) >= objective.rate(rival);
    if (!(haveEstimatesFailed() || (hasChance && isCheaper)) ||
        hasTried(retreat))
      return std::nullopt;
    return retreat;
  }

  /// Makes narrow layers dynamic where they can be. It does nothing unless they
  /// have a quarter of the work, since the last layer of a convolutional
  /// network is not worth a trial.
  void makeDynamic(Mix &mix) const {
    Mix dynamic = mix;
    double changed = 0;
    double total = 0;
    for (auto [index, unit] : llvm::enumerate(estimates.units)) {
      double work = countMultiplyAdds(unit.nodes.front(), verifier.getShapes());
      total += work;
      for (auto [choice, option] : llvm::enumerate(unit.options))
        if (option.kind == PlacementKind::Dynamic &&
            estimates.get(dynamic, index).isNarrow) {
          dynamic[index] = static_cast<uint8_t>(choice);
          changed += work;
        }
    }
    if (changed > 0 && 4 * changed >= total)
      mix = std::move(dynamic);
  }

  double getFloatTime() const {
    return estimateTime(state, verifier.getShapes());
  }

  Error takeFreeSteps() {
    const Attempt &start = tried.front();
    bool mindsSpeed = objective.leeway.mindsSpeed;
    bool isSound =
        mindsSpeed && isSettled(start) &&
        start.totals.time * (1 + Objective::kLeastSpeedGain) < getFloatTime();
    auto gainsEnough = [&](Totals totals) {
      totals.noise = start.totals.noise;
      return objective.rate(totals, start.reachesAim) >=
             rate(start) +
                 (isSound ? Objective::kLeastSpeedGain : Objective::kLeastGain);
    };
    Mix mix = mindsSpeed ? findFastest(estimates) : start.mix;
    if (!gainsEnough(estimates.predict(mix)))
      mix = start.mix;
    if (!start.reachesAim || (objective.repairs && !isSettled(start)))
      makeDynamic(mix);
    if (hasTried(mix))
      return Error::success();
    QO_TRY(verify(std::move(mix)));
    if (isSound && !gainsEnough(tried.back().totals))
      tried.pop_back();
    return Error::success();
  }

  /// A mix may turn out slower than its estimate, and even than float.
  Error keepUpWithFloat() {
    if (!objective.leeway.mindsSpeed || objective.hasGoal ||
        getBest().totals.time <= getFloatTime())
      return Error::success();
    Mix floats = findFloats();
    return hasTried(floats) ? Error::success() : verify(std::move(floats));
  }

  /// Bisects for the score that meets a goal in points of accuracy, since no
  /// formula links the two.
  double findAimForDrop() const {
    double passed = HUGE_VAL;
    double failed = -HUGE_VAL;
    for (const Attempt &each : tried)
      if (each.reachesAim)
        passed = std::min(passed, each.totals.getScore());
    for (const Attempt &each : tried)
      if (!each.reachesAim && each.totals.getScore() < passed)
        failed = std::max(failed, each.totals.getScore());
    double aim = std::isinf(passed)   ? failed + Objective::kDropStep
                 : std::isinf(failed) ? passed - Objective::kDropStep
                                      : (passed + failed) / 2;
    return goal.sqnr || objective.repairs ? std::max(aim, *objective.aim) : aim;
  }

  /// Returns the mix to try next, if one promises more than the best so far.
  std::optional<Mix> propose(double margin, double ceiling) {
    Objective strict = objective;
    if (objective.aim) {
      constexpr double kSlack = 0.01;
      double aim = goal.topOneDrop ? findAimForDrop() : *objective.aim;
      double most =
          estimates.predict(solve(estimates, {1, 0, 0})).getScore() - kSlack;
      // A goal that seems out of reach still gets the most accurate mix.
      strict.aim = most >= aim || goal.isForAccuracy()
                       ? std::min({aim + hiddenShortfall + margin, most,
                                   ceiling - kSlack})
                       : aim;
    }
    Mix mix = chooseMix(estimates, strict, ceiling);
    double gain = strict.rate(estimates.predict(mix)) - rate(getBest());
    bool isGoodEnough = objective.leeway.mindsSpeed && !objective.hasGoal &&
                        isSettled(getBest());
    if (gain < (isGoodEnough ? Objective::kLeastSpeedGain
                             : Objective::kLeastGain) ||
        hasTried(mix))
      return std::nullopt;
    return getBest().reachesAim ? mix : findRetreat(mix).value_or(mix);
  }

  Error refine() {
    const ProgressCallback &progress =
        Host::get(*state.getModule().getContext()).progress;
    constexpr StringRef kActivity = "Trying mixes";
    // A goal may undo any step, so it needs the effects of all roundings.
    Attempt *suspect = objective.hasGoal      ? &tried.front()
                       : isSettled(getBest()) ? &tried.back()
                                              : &getBest();
    double ceiling = HUGE_VAL;
    ArrayRef<double> margins = Objective::kMargins;
    for (size_t done = 0; done < objective.maxTrials && !margins.empty();) {
      // Estimates that have failed cannot tell what else would be good enough.
      if (haveEstimatesFailed() && !objective.hasGoal && isSettled(getBest()))
        break;
      if (suspect) {
        QO_TRY(verifier.blame(*suspect));
        noteShortfall(*suspect);
        double score = std::exchange(suspect, nullptr)->totals.getScore();
        bool isRuined = score < Objective::kRuinedScore &&
                        (objective.aim || objective.repairs);
        ceiling = isRuined ? std::max(score, 0.0) + Objective::kRuinedScore
                           : HUGE_VAL;
      }
      // The last trials must not end without a mix that reaches the aim.
      if (!getBest().reachesAim && done + 2 >= objective.maxTrials) {
        margins = margins.take_back(objective.maxTrials - done);
        ceiling = HUGE_VAL;
      }
      std::optional<Mix> mix = propose(margins.front(), ceiling);
      if (!mix) {
        if (getBest().reachesAim)
          break;
        margins = margins.drop_front();
        ceiling = HUGE_VAL;
        continue;
      }
      if (progress)
        progress(kActivity, done, objective.maxTrials);
      bool isStep = std::isfinite(ceiling);
      bool isPolish =
          !objective.hasGoal && objective.aim && getBest().reachesAim;
      double expected =
          estimates.predict(*mix).getScore() - (isStep ? 0 : hiddenShortfall);
      QO_TRY(verify(std::move(*mix)));
      QO_TRY(confirmBest());
      ++done;
      Attempt &latest = tried.back();
      // Further tries would only pick the plan that chance favours.
      if (isPolish && &latest != &getBest() &&
          getBest().totals.getScore() >= kGoodScore)
        break;
      numFailures +=
          !isStep && latest.totals.getScore() + Objective::kFailure < expected;
      // A fair score hides part of its shortfall, and so of the surprise.
      double reached = latest.totals.getScore() - hiddenShortfall;
      if (isStep || (reached + Objective::kSurprise < expected &&
                     (!latest.reachesAim || !isSettled(latest))))
        suspect = &latest;
      // After a wide margin has succeeded, a narrower one may be cheaper.
      if (latest.reachesAim && margins.front() > Objective::kMargins[1])
        margins = ArrayRef(Objective::kMargins).drop_front();
      else if (!latest.reachesAim && !isStep && !goal.topOneDrop)
        margins = margins.drop_front();
    }
    if (progress)
      progress(kActivity, objective.maxTrials, objective.maxTrials);
    return Error::success();
  }

  Error followEstimates() {
    Attempt &start = tried.front();
    QO_TRY(verifier.blame(start));
    start.trial.reset();
    if (objective.wideShare > 0) {
      double growth = 0;
      for (const Unit &unit : estimates.units)
        growth +=
            unit.options.back().own.bytes - unit.options.front().own.bytes;
      objective.mostBytes =
          start.totals.bytes + objective.wideShare * growth + 0.5;
    }
    Attempt chosen{chooseMix(estimates, objective)};
    chosen.recipe = verifier.makeRecipe(chosen.mix);
    QO_TRY(checkFits(estimates.predict(chosen.mix)));
    return settleOn(chosen);
  }

  Error checkFits(const Totals &smallest) const {
    if (objective.fits(smallest))
      return Error::success();
    return makeError("{0}: the smallest mix takes {1:f3} MB; raise 'goal.size'",
                     state.getConfig().locate("goal.size"),
                     smallest.bytes / 1e6);
  }

  Error checkGoals() {
    const Attempt &best = getBest();
    QO_TRY(checkFits(best.totals));
    if (best.reachesAim || !goal.isForAccuracy())
      return Error::success();
    double reached = -HUGE_VAL;
    for (const Attempt &each : tried)
      if (objective.fits(each.totals))
        reached = std::max(reached, each.verdict.getPlainSqnr());
    return makeError("no mix that target '{0}' allows meets the goal{1}; the "
                     "widest reaches {2:f1} dB",
                     state.getTarget().name,
                     goal.size ? " within 'goal.size'" : "", reached);
  }

  /// Adds the plans that would be best if the cost model were off. Then it
  /// times the best plan and the latest that meet the goals in the real
  /// runtime.
  Error raceOnHost() {
    QO_ASSIGN(bool isAtHand, canTimeOnHost(state));
    if (!isAtHand || !objective.leeway.mindsSpeed)
      return Error::success();
    for (double doubt : Objective::kHostDoubts) {
      Estimates view = estimates;
      view.scaleIntegerTimes(doubt);
      Objective strict = objective;
      if (objective.aim)
        *strict.aim += Objective::kMargins[0];
      Mix mix = objective.test == Objective::Test::None
                    ? findFastest(view)
                    : chooseMix(view, strict);
      if (!hasTried(mix)) {
        QO_TRY(verify(std::move(mix)));
        QO_TRY(verifier.confirm(tried.back()));
      }
    }
    constexpr size_t kMostRivals = 4;
    auto rivals = llvm::filter_to_vector(
        llvm::make_pointer_range(tried), [&, best = &getBest()](Attempt *each) {
          return each == best ||
                 (each->reachesAim && objective.fits(each->totals));
        });
    // The latest attempts are kept, since they were chosen to differ.
    if (rivals.size() > kMostRivals) {
      llvm::erase(rivals, &getBest());
      rivals.erase(rivals.begin(), rivals.end() - (kMostRivals - 1));
      rivals.push_back(&getBest());
    }
    if (rivals.size() < 2)
      return Error::success();
    QO_ASSIGN(std::vector<double> times, timeOnHost(rivals, verifier, state));
    if (times.empty())
      return Error::success();
    for (Attempt &each : tried)
      each.totals.time = HUGE_VAL;
    for (auto [rival, time] : llvm::zip_equal(rivals, times))
      rival->totals.time = time;
    return confirmBest();
  }

  Error settleOn(Attempt &chosen) {
    announcePlan(verifier, tried.front(), chosen, state);
    if (!goal.savePath.empty())
      QO_TRY(writeConfig(search.spellOut(chosen.recipe), goal.savePath));
    return search.settleOn(chosen.recipe, chosen.recipe.config.measuresError
                                              ? nullptr
                                              : std::move(chosen.trial));
  }

  Search &search;
  QuantizeState &state;
  const Goal goal;
  Verifier verifier;
  Objective &objective;
  Estimates &estimates;
  /// The first attempt is the configured plan.
  std::deque<Attempt> tried;
  /// Counts the trials that were far worse than their estimates.
  size_t numFailures = 0;
  /// The estimates count each point of a score as one dB, so they need this
  /// many more to reach a good one.
  double hiddenShortfall = 0;
};
} // namespace

Error quantopt::choosePrecision(Search &search) {
  QO_ASSIGN(std::optional<Objective> objective, Objective::of(search.state));
  if (objective)
    return Planner(search, *objective).run();
  const std::string &path = search.state.getConfig().goal.savePath;
  if (path.empty())
    return Error::success();
  return writeConfig(search.spellOut({search.state.getConfig()}), path);
}
