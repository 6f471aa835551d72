//===- Rules.cpp - Precision for what no sample shows ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Rules.h"

#include "Analysis/Dynamic.h"
#include "Analysis/FewRows.h"
#include "Analysis/FragileNodes.h"
#include "Analysis/Lengths.h"
#include "Analysis/Roles.h"
#include "Analysis/StatePaths.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Expected<DenseSet<Value>>
quantopt::findChosenRanges(const QuantizeState &state) {
  const QuantConfig &config = state.getConfig();
  std::vector<std::string> patterns;
  for (const auto &[pattern, entry] : llvm::concat<const Overrides::value_type>(
           config.customConfigs, config.layerOverrides)) {
    NodeConfig blank = config.node;
    blank.activations.bits = 0;
    NodeConfig set = blank;
    QO_TRY(applyOverride(entry, set));
    if (set.activations != blank.activations ||
        set.calibration != blank.calibration || set.outputInt32)
      patterns.push_back(pattern);
  }
  QO_ASSIGN(auto selections, selectValues(state, patterns));
  DenseSet<Value> chosen;
  for (ArrayRef<Value> values : selections)
    chosen.insert_range(values);
  return chosen;
}

namespace {
class Ruler {
public:
  explicit Ruler(const QuantizeState &state) : state(state) {}

  Expected<RuledNodes> run() {
    for (const auto &[node, reason] : findFragileNodes(state))
      if (!isa<RecurrentOp>(node) && isOpenToRules(node) &&
          !getConfig(node).weightOnly)
        add(node, {reason, /*isByChoice=*/true});
    protectStates();
    for (auto [node, reason] : findStarvedNodes(state))
      if (usesRanges(node))
        add(node, {reason.str(), reason != kUnreached, /*sparesWeights=*/true});
    QO_TRY(protectLengths());
    protectBatches();
    return std::move(ruled);
  }

private:
  const NodeConfig &getConfig(Operation *node) const {
    return state.getNodeConfig(node->getResult(0));
  }

  static bool isOpenToRules(Operation *node) {
    return isNode(node) && node->getNumResults() != 0 && !isEmbedding(node) &&
           !isa<NestingOpInterface>(node);
  }

  bool usesRanges(Operation *node) const {
    return isOpenToRules(node) && !isa<RecurrentOp>(node) &&
           !getConfig(node).keepsFloatTensors();
  }

  /// The first rule for a node stands, unless a later rule is stricter.
  void add(Operation *node, Obstacle obstacle) {
    const NodeConfig &config = getConfig(node);
    obstacle.sparesWeights &=
        isa<WeightedOpInterface, RecurrentOp>(node) &&
        isConstant(node->getOperand(1)) && !config.outputInt32 &&
        config.accPrecision == QuantScheme::AccPrecision::Full;
    if (obstacle.sparesWeights && config.weightOnly)
      return;
    auto [found, isNew] = ruled.try_emplace(node, obstacle);
    if (!isNew && found->second.sparesWeights && !obstacle.sparesWeights)
      found->second = std::move(obstacle);
  }

  void protectStates() {
    StatePaths paths = findStatePaths(state);
    for (Operation *node : paths.nodes) {
      if (!isOpenToRules(node) || getConfig(node).outputInt32)
        continue;
      // A recurrence applies the error of its weights again in each step too.
      bool sparesWeights =
          paths.gated.contains(node) ||
          getConfig(node).weights != state.getConfig().node.weights;
      add(node, {"it carries a state, whose errors would add up over the steps",
                 /*isByChoice=*/true, sparesWeights});
    }
  }

  Error protectLengths() {
    if (state.getConfig().isStrict ||
        llvm::none_of(getAllOps(state.getNetwork().front()),
                      [&](Operation *op) { return usesRanges(op); }))
      return Error::success();
    auto bound = findLengthBoundNodes(state);
    if (bound.empty())
      return Error::success();
    QO_ASSIGN(DenseSet<Value> chosen, findChosenRanges(state));
    for (auto [node, reason] : bound)
      if (usesRanges(node) && !chosen.contains(node->getResult(0)))
        add(node, {reason.str(), /*isByChoice=*/true, /*sparesWeights=*/true});
    return Error::success();
  }

  /// A recurrent layer takes its scale at run time without being asked to.
  void protectBatches() {
    for (Operation *node : getAllOps(state.getNetwork().front()))
      if (isa<RecurrentOp>(node) && !state.getConfig().isStrict &&
          !getConfig(node).isDynamic &&
          findDynamicObstacle(node, state).empty() && mixesBatch(node, state))
        add(node, {"its integer kernel has one scale for a whole batch",
                   /*isByChoice=*/true, /*sparesWeights=*/true});
  }

  const QuantizeState &state;
  RuledNodes ruled;
};
} // namespace

Expected<RuledNodes> quantopt::findRuledNodes(const QuantizeState &state) {
  if (state.getTarget().isIntegerOnly)
    return RuledNodes();
  return Ruler(state).run();
}
