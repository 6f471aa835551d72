//===- MixedPrecision.cpp - Chooses bit widths to meet a goal -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// The blame of one mix tells each layer's noise, which halves with each further
// bit. Noises add up, which orders the upgrades by noise saved for cost. Whole
// runs then find how many of them the goal needs.

#include "Analysis/Costs.h"
#include "Analysis/Dynamic.h"
#include "Analysis/Speed.h"
#include "Judge/Judge.h"
#include "Search/Blame.h"
#include "Search/Search.h"
#include "State/SampleSets.h"
#include "Targets/TargetRules.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Support/Labels.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Finding a range takes little beside a product.
static constexpr double kDynamicCost = 1.1;
/// More bits are never free, even where the integers gain no time.
static constexpr double kLeastSlowdown = 1e-4;

namespace {
struct Precision {
  int64_t weightBits, activationBits;
  bool isDynamic = false;
  bool isFloat() const { return weightBits == 32; }
};

/// A weighted op, with the other nodes that come after it.
struct Layer {
  WeightedOpInterface op;
  SmallVector<std::string> names;
  /// Those that the target allows, cheapest first.
  SmallVector<Precision, 4> precisions;
  SmallVector<double, 4> noises;
  /// See `estimateSlowdowns`.
  double slowdown = 0;
};

/// For each layer, an index into its precisions.
using Mix = std::vector<size_t>;

class MixSearch {
public:
  explicit MixSearch(Search &search)
      : search(search), state(search.state), goal(state.getConfig().goal) {}

  Error run() {
    QO_ASSIGN(bool isReal, hasRealSamples(state));
    if (!isReal && !goal.size)
      return makeError("a goal for accuracy cannot be met on random samples; "
                       "use --calibrate=data=PATH");
    findLayers();
    QO_TRY(measureLayers());
    std::vector<Mix> mixes = listMixes(/*stopsAtProbed=*/false);
    QO_ASSIGN(Mix mix,
              goal.size ? chooseBySize(mixes) : chooseByAccuracy(mixes));
    QuantConfig config = configure(
        [&](size_t layer) { return layers[layer].precisions[mix[layer]]; });
    QO_TRY(search.settleOn({config}));
    for (auto [layer, choice] : llvm::zip_equal(layers, mix)) {
      Precision precision = layer.precisions[choice];
      logDecision(precision.isFloat() ? "float-layers" : "quantized-layers",
                  layer.op->getResult(0),
                  "gets {0}-bit weights and {1}-bit{2} activations",
                  precision.weightBits, precision.activationBits,
                  precision.isDynamic ? " dynamic" : "");
    }
    config.goal.savePath = goal.savePath;
    return saveConfig(config);
  }

private:
  /// A goal in dB is stated in the plain SQNR of the outputs.
  Judge::Mode getMode() const {
    return goal.sqnr ? Judge::Mode::Plain : Judge::Mode::ByKind;
  }

  SmallVector<Precision, 4> findPrecisions(Operation *op) const {
    const Target &target = state.getTarget();
    SmallVector<Precision, 4> precisions;
    for (Precision precision : {Precision{4, 8},
                                {8, 8},
                                {8, 8, /*isDynamic=*/true},
                                {8, 16},
                                {16, 16}}) {
      NodeConfig node = state.getNodeConfig(op->getResult(0));
      if (precision.isDynamic ? goal.size || !mayBecomeDynamic(op, state)
                              : node.isDynamic && precision.activationBits != 8)
        continue;
      std::tie(node.weights.bits, node.activations.bits) =
          std::pair(precision.weightBits, precision.activationBits);
      dropZeroPointIfLacking(target, node);
      // Wider activations take no room in the file, so a size would allow any.
      bool onlyWidensActivations =
          precision.weightBits < precision.activationBits &&
          precision.activationBits == 16;
      if (!findConflict(target, target.types, node, true) &&
          !findConflict(target,
                        target.find(op->getName().getStringRef())->types, node,
                        true) &&
          !(goal.size && precision.activationBits == 16) &&
          !(node.weightOnly && onlyWidensActivations))
        precisions.push_back(precision);
    }
    if (!target.isIntegerOnly || precisions.empty())
      precisions.push_back({32, 32});
    return precisions;
  }

  void findLayers() {
    DenseMap<Value, size_t> owners;
    for (Operation *op : getAllOps(state.getBody())) {
      if (!isa<NodeOpInterface>(op))
        continue;
      Value result = op->getResult(0);
      // What has an override of its own stays as it is.
      bool isFree = state.getPlacement(op).kind != Placement::Kind::Float &&
                    !state.hasOverrides(result);
      if (auto weighted = dyn_cast<WeightedOpInterface>(op)) {
        if (!isFree)
          continue;
        owners[result] = layers.size();
        layers.push_back({weighted, {}, findPrecisions(op)});
      } else {
        for (Value operand : op->getOperands())
          if (auto found = owners.find(getOrigin(operand));
              found != owners.end()) {
            size_t owner = found->second;
            owners[result] = std::max(owners[result], owner);
          }
      }
      if (isFree && owners.contains(result))
        layers[owners[result]].names.push_back(getTensorName(result));
    }
  }

  QuantConfig configure(function_ref<Precision(size_t layer)> choose) const {
    QuantConfig config = state.getConfig();
    config.packsWeights |= goal.size.has_value();
    config.goal = {.savePath = goal.speed ? goal.savePath : "",
                   .speed = goal.speed};
    config.repairs = false;
    for (auto [index, layer] : llvm::enumerate(layers)) {
      Precision precision = choose(index);
      for (const std::string &name : layer.names) {
        std::vector<Setting> settings;
        if (precision.isFloat())
          settings.push_back({"float", {"true"}});
        if (!precision.isFloat() &&
            precision.weightBits != config.node.weights.bits &&
            name == layer.names.front())
          settings.push_back(
              {"weight_bits", {std::to_string(precision.weightBits)}});
        if (!precision.isFloat() &&
            precision.activationBits != config.node.activations.bits)
          settings.push_back(
              {"activation_bits", {std::to_string(precision.activationBits)}});
        if (precision.isDynamic && name == layer.names.front())
          settings.push_back({"activations.dynamic", {"true"}});
        if (!settings.empty())
          config.customConfigs[name] = {"goal", settings};
      }
    }
    return config;
  }

  Expected<Judgement> measure(Judge &judge, QuantConfig config) {
    config.measuresError = false;
    QO_ASSIGN(std::unique_ptr<Trial> trial, search.tryOut({config}));
    // With the user's function, a drop needs no samples.
    bool evaluates = goal.topOneDrop && goal.labels.empty();
    QO_ASSIGN(Judgement judgement,
              judge.judge(trial->getNetwork(),
                          evaluates && !goal.sqnr ? 1 : SIZE_MAX));
    if (evaluates) {
      QO_ASSIGN(judgement.evaluation, judge.evaluate(trial->getNetwork()));
      if (!judgement.evaluation)
        return makeError("'goal.top1_drop' needs 'goal.labels'");
    }
    return judgement;
  }

  /// The nearest to 8 bits. With fewer, the outputs may be too far gone to tell
  /// the layers apart.
  static size_t findProbed(const Layer &layer) {
    const auto *found = llvm::find_if(layer.precisions, [](Precision each) {
      return each.weightBits >= 8 && !each.isFloat();
    });
    return found == layer.precisions.end() ? 0
                                           : found - layer.precisions.begin();
  }

  Error measureLayers() {
    constexpr size_t kSamples = 8;
    constexpr size_t kProbes = 96;
    QO_ASSIGN(SampleSourcePtr samples, collectSamples(state));
    Judge judge(state, state.getNetwork(), takeSamples(samples, kSamples),
                getMode());
    QuantConfig config = configure([&](size_t layer) {
      return layers[layer].precisions[findProbed(layers[layer])];
    });
    config.measuresError = false;
    QO_ASSIGN(std::unique_ptr<Trial> trial, search.tryOut({config}));
    QO_ASSIGN(Judgement verdict, judge.judge(trial->getNetwork()));
    QO_ASSIGN(std::vector<RoundingSite> sites,
              blameRoundings(trial->getState(), judge, verdict, kProbes));

    llvm::StringMap<Slowdown> slowdowns =
        estimateSlowdowns(trial->getState(), judge.getShapes());
    llvm::StringMap<Layer *> owners;
    for (Layer &layer : layers) {
      layer.slowdown = std::max(slowdowns.lookup(layer.names.front()).inRegion,
                                kLeastSlowdown);
      layer.noises.resize(layer.precisions.size());
      for (const std::string &name : layer.names)
        owners[name] = &layer;
    }
    for (const RoundingSite &site : sites)
      for (const std::string &name : site.nodes)
        if (Layer *layer = owners.lookup(name))
          for (auto [noise, precision] :
               llvm::zip_equal(layer->noises, layer->precisions))
            noise += std::ldexp(
                         site.effect / static_cast<double>(site.nodes.size()),
                         2 * static_cast<int>(
                                 site.bits -
                                 (site.isWeights ? precision.weightBits
                                                 : precision.activationBits))) *
                     (precision.isDynamic && !site.isWeights
                          ? estimateDynamicNoise(layer->op, state)
                          : 1);
    return Error::success();
  }

  /// Bytes of weights for a size, and else the time at stake times the bits.
  double getCost(const Layer &layer, size_t choice) const {
    Precision precision = layer.precisions[choice];
    if (!goal.size)
      return layer.slowdown * (precision.isDynamic ? kDynamicCost : 1) *
             static_cast<double>(precision.weightBits *
                                 precision.activationBits);
    Value weights = layer.op->getOperand(1);
    return isConstant(weights)
               ? static_cast<double>(getTensorType(weights).getNumElements() *
                                     precision.weightBits) /
                     8
               : 0;
  }

  double getCost(const Mix &mix) const {
    double cost = 0;
    for (auto [layer, choice] : llvm::zip_equal(layers, mix))
      cost += getCost(layer, choice);
    return cost;
  }

  /// From the cheapest mix to the dearest, one upgrade at a time.
  std::vector<Mix> listMixes(bool stopsAtProbed) const {
    std::vector<Mix> mixes{Mix(layers.size())};
    while (true) {
      Mix mix = mixes.back();
      std::optional<std::tuple<double, size_t, size_t>> best;
      for (auto [index, layer] : llvm::enumerate(layers))
        for (size_t next = mix[index] + 1;
             next <
             (stopsAtProbed ? findProbed(layer) + 1 : layer.precisions.size());
             ++next)
          if (double extra = getCost(layer, next) - getCost(layer, mix[index]);
              extra > 0)
            best = std::max(
                best,
                std::optional(std::tuple(
                    (layer.noises[mix[index]] - layer.noises[next]) / extra,
                    index, next)));
      if (!best)
        return mixes;
      mix[std::get<1>(*best)] = std::get<2>(*best);
      mixes.push_back(std::move(mix));
    }
  }

  Expected<Mix> chooseBySize(ArrayRef<Mix> mixes) {
    std::optional<double> smallest;
    auto isTooLarge = [&](const Mix &mix) -> Expected<bool> {
      QO_ASSIGN(std::unique_ptr<Trial> trial,
                search.tryOut({configure([&](size_t layer) {
                  return layers[layer].precisions[mix[layer]];
                })}));
      smallest = countBytes(trial->getNetwork()) / 1e6;
      return *smallest > *goal.size;
    };
    QO_ASSIGN(size_t end, findFirst(mixes, isTooLarge));
    if (end == 0)
      return makeError(
          "{0}: the smallest mix takes {1:f3} MB; raise 'goal.size'",
          state.getConfig().locate("goal.size"), *smallest);
    return mixes[end - 1];
  }

  Expected<Mix> chooseByAccuracy(ArrayRef<Mix> mixes) {
    QO_ASSIGN(SampleSourcePtr samples, openCalibrationSamples(state));
    Judge judge(state, state.getNetwork(), samples, Judge::Mode::Plain);
    Labels labels;
    auto getTopOne = [&](const Judgement &verdict) {
      return 100 * static_cast<double>(labels.countMatches(verdict.classes)) /
             static_cast<double>(labels.size());
    };
    double leastTopOne = 0;
    if (!goal.labels.empty()) {
      QO_ASSIGN(labels, Labels::load(goal.labels, *samples));
      QO_ASSIGN(Judgement exact, judge.judge(state.getNetwork()));
      QO_TRY(labels.checkTellsAccuracy(exact.classes));
      leastTopOne = getTopOne(exact) - *goal.topOneDrop - 1e-9;
    }
    double reached = 0;
    auto meets = [&](const Mix &mix) -> Expected<bool> {
      QO_ASSIGN(Judgement verdict,
                measure(judge, configure([&](size_t layer) {
                          return layers[layer].precisions[mix[layer]];
                        })));
      reached = verdict.getPlainSqnr();
      // Samples that calibration has not seen do a little worse.
      constexpr double kMargin = 0.5;
      return (!goal.sqnr || reached >= *goal.sqnr + kMargin) &&
             (goal.labels.empty() || getTopOne(verdict) >= leastTopOne) &&
             (!verdict.evaluation ||
              100 * verdict.evaluation->getLoss() <= *goal.topOneDrop);
    };
    QO_ASSIGN(size_t first, findFirst(mixes, meets));
    if (first == mixes.size())
      return makeError("no mix that target '{0}' allows meets the goal; the "
                       "widest reaches {1:f1} dB",
                       state.getTarget().name, reached);
    // Small layers may have gone past 8 bits to keep others at 4, where 8 bits
    // for all would have done for less.
    std::vector<Mix> plain = listMixes(/*stopsAtProbed=*/true);
    std::erase_if(plain, [&](const Mix &mix) {
      return getCost(mix) >= getCost(mixes[first]);
    });
    if (plain.empty() || llvm::is_contained(mixes, plain.back()))
      return mixes[first];
    QO_ASSIGN(size_t other, findFirst(plain, meets));
    return other < plain.size() ? plain[other] : mixes[first];
  }

  /// Bisects. The mix that it returns has been tried.
  Expected<size_t> findFirst(ArrayRef<Mix> mixes,
                             function_ref<Expected<bool>(const Mix &)> holds) {
    const ProgressCallback &progress =
        Host::get(*state.getModule().getContext()).progress;
    size_t total = llvm::Log2_64(mixes.size()) + 1;
    size_t low = 0;
    for (size_t high = mixes.size(), done = 0; low < high; ++done) {
      if (progress)
        progress("Trying mixes", done, total);
      size_t middle = (low + high) / 2;
      QO_ASSIGN(bool does, holds(mixes[middle]));
      if (does)
        high = middle;
      else
        low = middle + 1;
    }
    if (progress)
      progress("Trying mixes", total, total);
    return low;
  }

  Search &search;
  QuantizeState &state;
  const Goal goal;
  std::vector<Layer> layers;
};
} // namespace

Error quantopt::choosePrecision(Search &search) {
  if (!search.state.getConfig().goal.isSet())
    return Error::success();
  QO_TRY(placeQuietly(search.state));
  QO_TRY(MixSearch(search).run());
  search.state.clearPlan();
  return Error::success();
}
