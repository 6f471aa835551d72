//===- Objective.cpp - What a plan is chosen for --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Planner/Objective.h"

#include "Analysis/Speed.h"
#include "Config/ConfigKeys.h"
#include "Judge/Judgement.h"
#include "State/Parts.h"
#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using Band = Objective::Band;

static constexpr double kWorstScore = -20, kBestScore = 120;

/// Only the order of classes counts, so they bear more noise than boxes or
/// pixels. New samples do a little worse, so the bands go on past a good score.
static constexpr Band kRepairBands[] = {{15, 0.06},
                                        {kPoorScore + 1, 0.05},
                                        {kGoodScore + 1, 0.05, 0.015},
                                        {kGoodScore + 4, 0.01},
                                        {kGoodScore + 10, 0.005}};
/// The real runtime rounds in its own way, so a result that is only just good
/// may be fair there.
static constexpr Band kDefaultBands[] = {{kGoodScore, 0.05},
                                         {kGoodScore + 1, 0.12},
                                         {kGoodScore + 4, 0.01},
                                         {kGoodScore + 10, 0.005}};
/// Accuracy that nobody has asked for only decides between nearly equal plans.
static constexpr Band kTieBands[] = {{kGoodScore + 10, 0.002}};
/// Within a size, every dB counts.
static constexpr Band kSizeBands[] = {{kBestScore, 0.05}};
/// At this price a layer gets 8 bits if it does about 1.5 times the usual harm.
static constexpr Band kWideBands[] = {{kBestScore, 0.046}};

/// Twice the bytes are as bad as this share of the time.
static constexpr double kSizePrice = 0.3;
/// Unless speed counts, a repair may add this much to the plan's time of 1.
static constexpr double kRepairBudget = 0.4;
/// These penalties outweigh all prices, and a size outweighs an aim.
static constexpr double kBudgetWeight = 10, kAimWeight = 100, kSizeWeight = 1e4;

static constexpr size_t kRepairTrials = 8, kGoalTrials = 12;

Totals &Totals::add(const Totals &other, double factor) {
  noise += factor * other.noise;
  time += factor * other.time;
  bytes += factor * other.bytes;
  return *this;
}

double Totals::getScore() const {
  return noise > 0
             ? std::clamp(-10 * std::log10(noise), kWorstScore, kBestScore)
             : kBestScore;
}

double Totals::toNoise(double score) {
  return std::pow(10, -std::clamp(std::isnan(score) ? kWorstScore : score,
                                  kWorstScore, kBestScore) /
                          10);
}

/// Whether the user has said how tensors are to be rounded. Keys that only
/// switch a refinement off say nothing of that.
static bool choosesScheme(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  // A model that brings casts along was prepared for integers.
  if (llvm::any_of(net::getAllOps(state.getBody()),
                   llvm::IsaPred<net::QuantizeOp, net::DequantizeOp>))
    return true;
  NodeConfig usual;
  usual.activations.prefersSigned = config.node.activations.prefersSigned;
  dropZeroPointIfLacking(state.getTarget(), usual);
  usual.refine = config.node.refine;
  usual.crossLayer = config.node.crossLayer;
  usual.guardsSaturation = config.node.guardsSaturation;
  usual.minWeightSqnr = config.node.minWeightSqnr;
  return config.node != usual;
}

/// Whether real samples were run, and the shapes that they had are known.
static bool knowsRealShapes(const QuantizeState &state) {
  const Evidence &evidence = state.getParts().evidence;
  if (!evidence.witnesses || !evidence.ranRealSamples())
    return false;
  return getWitnesses(state) || !state.getSamplesPath().empty() ||
         llvm::all_of(net::getInputSpecs(state.getNetwork()),
                      [](const InputSpec &input) {
                        return input.shape.empty() ||
                               isStatic(ShapeRef(input.shape).drop_front());
                      });
}

static bool canMindSpeed(const QuantizeState &state) {
  // Blocks gain on one token and lose on many, which the cost model cannot
  // express.
  return !state.getTarget().isIntegerOnly && CostModel::of(state) &&
         !state.getConfig().node.hasDynamicBlocks();
}

static Leeway findLeeway(const QuantizeState &state, bool repairs) {
  const QuantConfig &config = state.getConfig();
  const Goal &goal = config.goal;
  Leeway leeway;
  leeway.mindsSpeed = goal.speed.value_or(
      canMindSpeed(state) && !config.isStrict && config.repairs != false &&
      !choosesScheme(state) && knowsRealShapes(state));
  leeway.raises = repairs || goal.isSet();
  leeway.packsWeights =
      config.packsWeights || goal.size || state.getTarget().hasTables;
  // If each weight takes a byte, 4-bit weights are neither smaller nor faster.
  leeway.lowersWeights =
      goal.isSet() && (leeway.packsWeights || !leeway.mindsSpeed);
  leeway.allowsFloat = !state.getTarget().isIntegerOnly &&
                       (!config.isStrict || leeway.mindsSpeed);
  leeway.widensActivations = leeway.allowsFloat
                                 ? goal.isForAccuracy() && !leeway.mindsSpeed
                                 : repairs || goal.isForAccuracy();
  leeway.triesAllDynamic = goal.isForAccuracy();
  leeway.choosesBlocks = state.getTarget().hasOnlyFormats();
  return leeway;
}

Expected<std::optional<Objective>> Objective::of(QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  const Goal &goal = config.goal;
  bool hasWitnesses = getWitnesses(state) != nullptr;
  Objective objective;
  objective.hasGoal = goal.isSet();
  objective.repairs =
      hasWitnesses && config.check != QuantConfig::Check::Off &&
      config.repairs.value_or(!isCoarse(config) && !goal.isForAccuracy() &&
                              (!goal.size || goal.speed == true));
  objective.leeway = findLeeway(state, objective.repairs);
  objective.sizePrice = kSizePrice;
  objective.bands = kTieBands;
  if (hasWitnesses && config.node.hasDynamicBlocks() &&
      config.node.weights.bits == 4 && !objective.leeway.raises &&
      config.wideShare > 0) {
    objective.wideShare = config.wideShare;
    objective.leeway = {.raises = true, .choosesBlocks = true};
    objective.trustsEstimates = true;
    objective.bands = kWideBands;
    objective.test = Test::FewSamples;
  }
  if (goal.size) {
    objective.mostBytes = *goal.size * 1e6;
    objective.test = Test::FewSamples;
    if (!objective.repairs && !goal.isForAccuracy()) {
      objective = objective.withSize(*objective.mostBytes);
      if (config.node.hasDynamicBlocks()) {
        objective.leeway = {
            .raises = true, .lowersWeights = true, .choosesBlocks = true};
        objective.trustsEstimates = true;
        objective.mostTime = 1;
      }
    }
  }
  if (objective.repairs) {
    objective.test = Test::AsUsed;
    objective.bands = objective.leeway.mindsSpeed ? ArrayRef(kDefaultBands)
                                                  : ArrayRef(kRepairBands);
    objective.isThrifty =
        config.effort == QuantConfig::Effort::Fast && !config.repairs;
    objective.maxTrials = kRepairTrials;
    bool isLenient =
        state.getTarget().acceptsFair && !choosesScheme(state) &&
        (objective.leeway.mindsSpeed || state.getTarget().isIntegerOnly);
    objective.acceptsFair = isLenient && !config.repairs && !goal.isSet();
    if (objective.leeway.mindsSpeed || goal.isSet() || isLenient)
      objective.aim = kGoodScore;
    else if (objective.leeway.allowsFloat &&
             (!choosesScheme(state) || hasDecoderDefaults(config)))
      objective.aim = kPoorScore;
    if (!objective.leeway.mindsSpeed)
      objective.mostTime = 1 + kRepairBudget;
  }
  if (goal.isSet()) {
    QO_ASSIGN(bool isReal, hasRealSamples(state));
    if (!isReal && goal.isForAccuracy())
      return makeError("a goal for accuracy cannot be met on random samples; "
                       "use --calibrate=data=PATH");
    objective.maxTrials = kGoalTrials;
  }
  if (goal.isForAccuracy()) {
    objective.test = Test::AllSamples;
    objective =
        objective.withAim(goal.sqnr ? *goal.sqnr + kUnseenMargin : kGoodScore);
  }
  if (objective.test == Test::None && !objective.leeway.mindsSpeed)
    return std::nullopt;
  return objective;
}

Objective Objective::forReport(const QuantizeState &state,
                               const Precisions &ours) {
  const QuantConfig &config = state.getConfig();
  bool allowsFloat = !state.getTarget().isIntegerOnly &&
                     (!config.isStrict || config.goal.speed == true);
  bool isWidened = llvm::any_of(ours, [](const auto &entry) {
    return entry.second.getActivationBits() != 0;
  });
  Objective objective;
  objective.leeway = {.mindsSpeed = allowsFloat && canMindSpeed(state),
                      .raises = true,
                      .lowersWeights = true,
                      .widensActivations = !allowsFloat || isWidened,
                      .allowsFloat = allowsFloat,
                      .triesAllDynamic = config.goal.isForAccuracy(),
                      .packsWeights = true,
                      .choosesBlocks = state.getTarget().hasOnlyFormats(),
                      .overridesUser = true};
  objective.test = Test::AsUsed;
  objective.sizePrice = kSizePrice;
  return objective;
}

Objective Objective::withAim(double score) const {
  Objective objective = *this;
  objective.aim = score;
  objective.bands = kTieBands;
  objective.mostTime = HUGE_VAL;
  return objective;
}

Objective Objective::withSize(double bytes) const {
  Objective objective = *this;
  objective.mostBytes = bytes;
  objective.bands = kSizeBands;
  objective.sizePrice = kSizePrice / 100;
  return objective;
}

void Objective::start(const Totals &totals, bool hasOnlyClasses) {
  startBytes = std::max(totals.bytes, 1.0);
  isThrifty = isThrifty && hasOnlyClasses;
  if (repairs && totals.getScore() >= kGoodScore)
    bands = kTieBands;
  else if (acceptsFair && totals.getScore() >= kPoorScore)
    std::tie(aim, bands) = std::tuple(kPoorScore, ArrayRef(kRepairBands));
}

double Objective::rate(const Totals &totals, bool reachesAim) const {
  double score = totals.getScore();
  double rating =
      -std::log(std::max(totals.time, 1e-9)) - getBytePrice() * totals.bytes;
  double begin = kWorstScore;
  for (const Band &band : bands) {
    rating += (isThrifty ? band.priceForClasses : band.price) *
              (std::clamp(score, begin, band.end) - begin);
    begin = band.end;
  }
  rating -= totals.time > mostTime ? kBudgetWeight : 0;
  rating -= reachesAim ? 0 : kAimWeight;
  // Of plans that are too large, the smallest tells the user most.
  return fits(totals) ? rating
                      : rating - kSizeWeight * (1 + totals.bytes / startBytes);
}
