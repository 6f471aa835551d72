//===- Repair.cpp - More bits for the layers at fault ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Search.h"

#include "Analysis/Describing.h"
#include "Analysis/Dynamic.h"
#include "Search/Blame.h"
#include "Search/Check.h"
#include "Search/Upgrades.h"
#include "State/Parts.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Support/Names.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// One blame can hide behind another, so it takes a few.
static constexpr size_t kProbesByRound[] = {28, 16, 12, 12};
/// The steps that look best were often measured too high, so this share of
/// their cost is return enough.
static constexpr double kLeastReturn = 0.5;
static constexpr size_t kMaxSteps = 128;
/// Rounding anew moves the figure by about this many dB, so a trial could not
/// confirm less.
static constexpr double kLeastGain = 0.7;

namespace {

/// What accuracy is worth, in units of `UpgradePlanner::getCost`.
struct Band {
  /// In dB. It starts where the one before ends.
  double end;
  double pricePerDecibel;
  /// Only their order counts, so they bear more noise than boxes or pixels.
  /// `effort=high` does not count on that.
  double pricePerDecibelOfScores;
  /// The most to spend on outputs that are in this band.
  double budget;
};

} // namespace

/// Samples that calibration has not seen do a little worse, so the bands go on
/// past `kGoodScore`.
static constexpr Band kBands[] = {{15, 0.06, 0.06, 0.5},
                                  {kPoorScore + 1, 0.05, 0.05, 0.35},
                                  {kGoodScore + 1, 0.05, 0.015, 0.25},
                                  {kGoodScore + 4, 0.01, 0.01, 0.25}};
static constexpr double kRuinedSqnr = -20;

/// Class scores that are not ruined get no more than this.
static constexpr double kScoresBudget = 0.14;

bool quantopt::isCoarse(const QuantConfig &config) {
  const NodeConfig &node = config.node;
  auto hasFloor = [](const SchemeSpec &scheme) {
    return scheme.scaleMin > SchemeSpec().scaleMin || scheme.scaleMin16;
  };
  return hasFloor(node.weights) || hasFloor(node.activations) ||
         node.weights.bits < 8 || node.activations.bits < 8 ||
         node.weights.level == QuantScheme::Level::Tensor ||
         node.accPrecision == QuantScheme::AccPrecision::Half ||
         node.hasPowerOfTwoScales || config.tables.maxTables ||
         config.tables.tolerance;
}

namespace {

/// One configuration, and what came of it.
struct Attempt {
  Upgrades upgrades;
  QuantConfig config;
  std::unique_ptr<Trial> trial;
  Judgement verdict;
};

class Repair {
public:
  Repair(Search &search, SampleSourcePtr witnesses)
      : search(search), state(search.state),
        judge(state, state.getNetwork(), std::move(witnesses)) {}

  Error run() {
    best.config = state.getConfig();
    QO_ASSIGN(best.trial, search.tryOut({forTrial(best.config)}));
    QO_ASSIGN(best.verdict, judge.judgeAsUsed(best.trial->getNetwork()));
    QO_ASSIGN(std::optional<double> instability,
              findInstability(judge, best.verdict));
    if (best.verdict.getScore() < kGoodScore && !instability)
      QO_TRY(improve());
    best.trial->getState().getParts().subject.check =
        std::make_shared<CheckResult>(
            CheckResult::of(state, judge, best.verdict));
    return search.settleOn({best.config}, best.config.measuresError
                                              ? nullptr
                                              : std::move(best.trial));
  }

private:
  static QuantConfig forTrial(QuantConfig config) {
    config.measuresError = false;
    return config;
  }

  /// The layers on integers that the user has left to us, in topological order.
  SmallVector<Operation *>
  findOpenLayers(const llvm::StringSet<> &overridden) const {
    llvm::StringMap<Operation *> twins = indexNodes(best.trial->getNetwork());
    return llvm::filter_to_vector(
        getAllOps(state.getBody()), [&](Operation *op) {
          if (!isa<WeightedOpInterface>(op))
            return false;
          std::string name = getTensorName(op->getResult(0));
          Operation *twin = twins.lookup(name);
          return !overridden.contains(name) && twin &&
                 isQuantized(twin->getOperand(0).getType()) &&
                 !state.getNodeConfig(op->getResult(0)).output;
        });
  }

  /// Gives each of `layers` its settings, and keeps them all if that helps.
  Error tryForAll(ArrayRef<Operation *> layers,
                  function_ref<std::vector<Setting>(Operation *)> choose,
                  StringRef means) {
    Attempt next{{}, best.config};
    auto names = llvm::map_to_vector(
        layers, [](Operation *op) { return getTensorName(op->getResult(0)); });
    for (auto [name, layer] : llvm::zip_equal(names, layers))
      next.config.customConfigs[name] = {"repair", choose(layer)};
    next.config.repairs = false;
    QO_ASSIGN(next.trial, search.tryOut({forTrial(next.config)}));
    QO_ASSIGN(next.verdict,
              judge.judgeLike(next.trial->getNetwork(), best.verdict));
    if (next.verdict.getScore() > best.verdict.getScore() + kLeastGain) {
      announce(llvm::to_vector_of<StringRef>(names), means, next);
      best = std::move(next);
    }
    return Error::success();
  }

  /// These cost no time, and so need no blame.
  Error tryFreeSteps(const llvm::StringSet<> &overridden) {
    // They would leave the user's method for ranges without effect.
    if (state.getConfig().node.calibration != NodeConfig().calibration)
      return Error::success();
    SmallVector<Operation *> layers = findOpenLayers(overridden);
    if (!layers.empty() && !state.getConfig().isStrict &&
        !isCoarse(state.getConfig()) &&
        areIntegersFutile(state, best.trial->getState(), judge.getShapes()))
      return tryForAll(
          layers,
          [](Operation *) {
            return std::vector<Setting>{{"weight_only", {"true"}}};
          },
          "float activations, which are faster here");

    auto choose = [&](Operation *op) {
      return chooseDynamicSettings(op, state);
    };
    llvm::erase_if(layers, [&](Operation *op) {
      return choose(op).empty() || !mayGainByDynamic(op, state);
    });
    double work = 0;
    for (Operation *op : layers)
      work += countMultiplyAdds(op, judge.getShapes());
    // The last layer of a convolutional net is not worth a trial.
    if (layers.empty() || 4 * work < llvm::sum_of(llvm::make_second_range(
                                         judge.getMultiplyAdds())))
      return Error::success();
    return tryForAll(layers, choose, "dynamic activations");
  }

  Error improve() {
    QO_ASSIGN(llvm::StringSet<> overridden, findOverriddenNames(state));
    QO_TRY(tryFreeSteps(overridden));
    QuantConfig base = best.config;
    UpgradePlanner planner(state, best.trial->getState(), judge.getShapes(),
                           std::move(overridden));
    for (auto [round, numProbes] : llvm::enumerate(kProbesByRound)) {
      // The last rounds are only for a result that is still ruined.
      if (best.verdict.getScore() >=
          (round < 2 ? kGoodScore + 1 : kBands[0].end))
        break;
      QO_ASSIGN(std::vector<RoundingSite> sites,
                blameRoundings(best.trial->getState(), judge, best.verdict,
                               numProbes));
      Attempt next{choose(planner, sites)};
      if (next.upgrades == best.upgrades)
        break;
      next.config = planner.apply(next.upgrades, base);
      QO_ASSIGN(next.trial, search.tryOut({forTrial(next.config)}));
      QO_ASSIGN(next.verdict,
                judge.judgeLike(next.trial->getNetwork(), best.verdict));
      bool pays = getWorth(next.verdict.getScore()) -
                      getWorth(best.verdict.getScore()) >
                  kLeastReturn * (planner.getCost(next.upgrades) -
                                  planner.getCost(best.upgrades));
      PassLog::add("trials", state.getModule().getLoc(), [&] {
        return llvm::formatv("{0} nodes give {1:f1} dB for a cost of {2:f3}",
                             next.upgrades.size(), next.verdict.getScore(),
                             planner.getCost(next.upgrades))
            .str();
      });
      if (!pays)
        break;
      announce(planner, next);
      best = std::move(next);
    }
    return addFreeLayers(planner, base);
  }

  bool areScores() const {
    return llvm::all_of(best.verdict.findings, [](const Finding &each) {
      return each.kind == OutputKind::Classes;
    });
  }

  double getBudget(double sqnr) const {
    const auto *band = llvm::find_if(
        kBands, [&](const Band &each) { return sqnr < each.end; });
    if (band == std::end(kBands))
      return 0;
    return areScores() && band != kBands ? kScoresBudget : band->budget;
  }

  double getWorth(double sqnr) const {
    bool isThrifty =
        areScores() && state.getConfig().effort == QuantConfig::Effort::Fast;
    double worth = 0;
    double start = kRuinedSqnr;
    for (const Band &band : kBands) {
      worth +=
          (isThrifty ? band.pricePerDecibelOfScores : band.pricePerDecibel) *
          (std::clamp(sqnr, start, band.end) - start);
      start = band.end;
    }
    return worth;
  }

  /// The steps that should gain most.
  Upgrades choose(const UpgradePlanner &planner,
                  ArrayRef<RoundingSite> sites) const {
    double sqnr = std::max(best.verdict.getScore(), kRuinedSqnr);
    Upgrades chosen = best.upgrades;
    Upgrades upgrades = chosen;
    double most = getWorth(sqnr) - planner.getCost(chosen);
    double left = 1;
    for (const UpgradePlanner::Step &step :
         planner.plan(sites, upgrades, kMaxSteps)) {
      double budget = getBudget(sqnr - 10 * std::log10(left));
      Upgrades more = upgrades;
      merge(more, step.upgrades);
      double cost = planner.getCost(more);
      if (cost > budget)
        break;
      // A smaller layer may still fit.
      if (planner.getFloatShare(more) > budget)
        continue;
      upgrades = std::move(more);
      left = std::max(left - step.effect, 1e-9);
      double expected = sqnr - 10 * std::log10(left);
      PassLog::add("steps", state.getModule().getLoc(), [&] {
        return llvm::formatv("with {0} of '{1}' exact too, expects {2:f1} dB "
                             "for a cost of {3:f3}",
                             step.site->isWeights ? "the weights"
                                                  : "the values",
                             step.site->name, expected, cost)
            .str();
      });
      if (double gain = getWorth(expected) - cost;
          gain > most && expected >= sqnr + kLeastGain)
        std::tie(most, chosen) = std::tie(gain, upgrades);
    }
    return chosen;
  }

  /// Layers that are faster in float make up for the time of the repair.
  Error addFreeLayers(const UpgradePlanner &planner, const QuantConfig &base) {
    Attempt next{planner.addFree(
        best.upgrades, kScoresBudget - planner.getFloatShare(best.upgrades))};
    if (next.upgrades == best.upgrades || isCoarse(base))
      return Error::success();
    next.config = planner.apply(next.upgrades, base);
    QO_ASSIGN(next.trial, search.tryOut({forTrial(next.config)}));

    QO_ASSIGN(next.verdict,
              judge.judgeLike(next.trial->getNetwork(), best.verdict));
    if (next.verdict.getScore() >= best.verdict.getScore() - kLeastGain / 2) {
      announce(planner, next);
      best = std::move(next);
    }
    return Error::success();
  }

  void announce(const UpgradePlanner &planner, const Attempt &next) const {
    SmallVector<StringRef> names;
    bool isWhole = false;
    for (const auto &[name, upgrade] : next.upgrades)
      if (!best.upgrades.contains(name) || best.upgrades.at(name) != upgrade) {
        names.push_back(name);
        isWhole |= upgrade == Upgrade::Whole;
      }
    announce(names, isWhole && planner.spendsFloat() ? "float" : "more bits",
             next);
  }

  void announce(SmallVector<StringRef> names, StringRef means,
                const Attempt &next) const {
    const llvm::StringMap<double> &work = judge.getMultiplyAdds();
    double share = 0;
    for (StringRef name : names)
      share += work.lookup(name);
    std::ranges::sort(names, {}, [&](StringRef name) {
      return std::pair(-work.lookup(name), name);
    });
    share /= std::max(llvm::sum_of(llvm::make_second_range(work)), 1.0);
    emitRemark(state.getModule().getLoc())
        << llvm::formatv("repaired {0} with {1}, for {2:P1} of the "
                         "multiply-adds: the worst "
                         "output went from {3} to {4}",
                         formatNames(names, 3), means, share,
                         formatSqnr(best.verdict.getSqnr()),
                         formatSqnr(next.verdict.getSqnr()))
               .str();
  }

  Search &search;
  QuantizeState &state;
  Judge judge;
  Attempt best;
};

} // namespace

Error quantopt::repairLayers(Search &search) {
  const QuantConfig &config = search.state.getConfig();
  SampleSourcePtr witnesses = getWitnesses(search.state);
  if (witnesses && config.check != QuantConfig::Check::Off &&
      config.repairs.value_or(!isCoarse(config)))
    QO_TRY(Repair(search, witnesses).run());
  return saveConfig(search.state.getConfig());
}
