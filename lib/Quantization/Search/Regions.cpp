//===- Regions.cpp - Keeps on integers what gains time there --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
// A layer and the ops up to the next one form a stretch. Two trials tell the
// time of each on integers and in float, and the casts between unlike
// neighbours have a price, so the best choice is a shortest path.

#include "Analysis/Speed.h"
#include "Analysis/Taps.h"
#include "Judge/Judge.h"
#include "Search/Search.h"
#include "State/SampleSets.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// A mix has casts and changes of layout whose time is least sure, so it must
/// win by this factor.
static constexpr double kLeastGainOfMix = 1.1;

namespace {

struct Layer {
  Operation *op;
  std::string name;
  /// Of its stretch: on integers, and in float.
  std::array<double, 2> times{};
};

/// For each layer, whether it leaves the integers.
using Choice = std::vector<bool>;

struct Outcome {
  Choice choice;
  QuantConfig config;
  std::unique_ptr<Trial> trial;
  double time = 0;
};

class RegionSearch {
public:
  explicit RegionSearch(Search &search)
      : search(search), state(search.state), costModel(*CostModel::of(state)),
        base(state.getConfig()) {}

  Error run() {
    QO_TRY(observeShapes());
    QO_TRY(findLayers());
    QO_ASSIGN(Outcome best, tryOut(Choice(layers.size(), false)));
    QO_ASSIGN(Outcome floats, tryOut(Choice(layers.size(), true)));
    addTimes(*best.trial, /*inFloat=*/false);
    addTimes(*floats.trial, /*inFloat=*/true);
    double before = best.time;
    if (floats.time < best.time)
      std::swap(best, floats);
    floats.trial.reset();
    if (Choice mix = findShortestPath(); !llvm::all_equal(mix)) {
      QO_ASSIGN(Outcome mixed, tryOut(mix));
      if (mixed.time * kLeastGainOfMix < best.time)
        best = std::move(mixed);
    }
    announce(best, before);
    QO_TRY(search.settleOn(
        {best.config}, base.measuresError ? nullptr : std::move(best.trial)));
    return saveConfig(best.config);
  }

private:
  Error observeShapes() {
    SampleSourcePtr samples = getWitnesses(state);
    if (!samples && state.getStage() == QuantizeState::Stage::Calibrated &&
        state.getConfig().loadPaths.empty() && !state.hasImportedStatistics() &&
        !state.getSamplesPath().empty()) {
      QO_ASSIGN(samples, collectSamples(state));
    }
    if (!samples)
      return Error::success();
    Judge judge(state, state.getNetwork(), samples);
    QO_TRY(judge.judge(state.getNetwork(), 1).takeError());
    seen = judge.getShapes();
    return Error::success();
  }

  /// Also gives the layers that must compute in float weights of 16 bits, which
  /// lose next to nothing.
  Error findLayers() {
    QO_ASSIGN(llvm::StringSet<> overridden, findOverriddenNames(state));
    for (Operation *op : getAllOps(state.getBody())) {
      if (!isa<WeightedOpInterface, RecurrentOp>(op))
        continue;
      std::string name = getTensorName(op->getResult(0));
      NodeConfig own = state.getNodeConfig(op->getResult(0));
      // The user's word stands, but not that of an earlier search.
      auto entry = base.customConfigs.find(name);
      bool isOurs =
          entry != base.customConfigs.end() &&
          llvm::all_of(entry->second.settings, [](const Setting &setting) {
            return llvm::is_contained({"sensitive", "weight_bits",
                                       "activation_bits",
                                       "activations.dynamic"},
                                      setting.key);
          });
      if (own.staysFloat || own.outputInt32 ||
          (overridden.contains(name) && !isOurs))
        continue;
      Placement::Kind kind = state.getPlacement(op).kind;
      if (kind == Placement::Kind::Quantized ||
          kind == Placement::Kind::Dynamic)
        layers.push_back({op, name});
      else if (kind == Placement::Kind::Float &&
               isConstant(op->getOperand(1)) &&
               isF32Tensor(op->getOperand(1)) && !own.weightOnly)
        storeOnly(name, 16, base);
    }
    state.clearPlan();
    return Error::success();
  }

  static void storeOnly(const std::string &name, int64_t bits,
                        QuantConfig &config) {
    config.customConfigs[name] = {
        "goal.speed",
        {{"weight_only", {"true"}}, {"weight_bits", {std::to_string(bits)}}}};
  }

  Expected<Outcome> tryOut(const Choice &choice) {
    Outcome outcome{choice, base};
    // Narrower weights would be expanded in each run.
    for (auto [layer, inFloat] : llvm::zip_equal(layers, choice))
      if (inFloat)
        storeOnly(
            layer.name,
            std::max<int64_t>(
                state.getNodeConfig(layer.op->getResult(0)).weights.bits, 8),
            outcome.config);
    outcome.config.repairs = false;
    QuantConfig quiet = outcome.config;
    quiet.measuresError = false;
    QO_ASSIGN(outcome.trial, search.tryOut({quiet}));
    outcome.time = costModel.getTime(outcome.trial->getState(),
                                     outcome.trial->getNetwork(), seen);
    PassLog::add("trials", state.getModule().getLoc(), [&] {
      return llvm::formatv("with {0} of {1} layers in float, expects {2:f1} us",
                           llvm::count(choice, true), layers.size(),
                           outcome.time / 1000)
          .str();
    });
    return outcome;
  }

  void addTimes(Trial &trial, bool inFloat) {
    llvm::StringMap<Layer *> byName;
    for (Layer &layer : layers)
      byName[layer.name] = &layer;
    Layer *current = layers.data();
    for (const auto &[op, work] : countWork(
             trial.getState(), trial.getNetwork(), seen, Spelling::Ours)) {
      if (Layer *next = byName.lookup(getTensorName(op->getResult(0))))
        current = next;
      if (current)
        current->times[inFloat] += costModel.getTime(work);
    }
  }

  double getCrossingTime(const Layer &layer) const {
    // A matmul on integers has its own cast, whatever comes before it.
    auto op = dyn_cast<WeightedOpInterface>(layer.op);
    return op && op.slidesWindow()
               ? costModel.getTime(countCrossing(op.getInput(), seen))
               : 0;
  }

  Choice findShortestPath() const {
    // The least time so far, by where the last layer runs.
    std::array<double, 2> least{};
    std::vector<std::array<bool, 2>> crosses;
    for (const Layer &layer : layers) {
      double crossing = getCrossingTime(layer);
      std::array<double, 2> before = least;
      std::array<bool, 2> &crossed = crosses.emplace_back();
      for (int side : {0, 1}) {
        crossed[side] = before[1 - side] + crossing < before[side];
        least[side] = std::min(before[1 - side] + crossing, before[side]) +
                      layer.times[side];
      }
    }
    Choice choice(layers.size());
    bool inFloat = least[1] < least[0];
    for (size_t index : llvm::reverse(llvm::seq(layers.size()))) {
      choice[index] = inFloat;
      inFloat ^= crosses[index][inFloat];
    }
    return choice;
  }

  void announce(const Outcome &best, double before) const {
    for (auto [layer, inFloat] : llvm::zip_equal(layers, best.choice))
      if (inFloat)
        logDecision("float-layers", layer.op->getResult(0),
                    "gains no time on integers");
    if (size_t count = llvm::count(best.choice, true))
      emitRemark(state.getModule().getLoc())
          << llvm::formatv(
                 "{0} of {1} layers compute in float, with quantized weights: "
                 "'goal.speed' expects that to be {2:f2} times as fast",
                 count, layers.size(), before / best.time)
                 .str();
  }

  Search &search;
  QuantizeState &state;
  CostModel costModel;
  QuantConfig base;
  SeenShapes seen;
  std::vector<Layer> layers;
};

} // namespace

Error quantopt::chooseRegions(Search &search) {
  if (!search.state.getConfig().goal.speed)
    return Error::success();
  QO_TRY(placeQuietly(search.state));
  return RegionSearch(search).run();
}
