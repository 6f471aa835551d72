//===- StateScales.cpp - The types and ranges around a state --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Describing.h"
#include "Analysis/Roles.h"
#include "Analysis/SlowStates.h"
#include "Analysis/StatePaths.h"
#include "Targets/TargetRules.h"
#include "Transforms/Rules.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Group = ScaleGroups::Group;

Error quantopt::widenStates(QuantizeState &state) {
  constexpr int64_t kWidest = 16;
  const Target &target = state.getTarget();
  if (!target.isIntegerOnly)
    return Error::success();
  StatePaths paths = findStatePaths(state);
  if (paths.nodes.empty())
    return Error::success();
  QO_ASSIGN(DenseSet<Value> chosen, findChosenRanges(state));
  for (Operation *node : paths.nodes) {
    Value result = node->getResult(0);
    NodeConfig config = state.getNodeConfig(result);
    config.activations.bits = kWidest;
    dropZeroPointIfLacking(target, config);
    if (chosen.contains(result) ||
        !hasKernel(node, config, target, isa<WeightedOpInterface>(node)) ||
        config.accPrecision != QuantScheme::AccPrecision::Full)
      continue;
    if (isa<WeightedOpInterface>(node) && !paths.gated.contains(node))
      for (int64_t bits : {int64_t{8}, kWidest}) {
        NodeConfig wider = config;
        wider.weights.bits = std::max(bits, config.weights.bits);
        if (hasKernel(node, wider, target, isa<WeightedOpInterface>(node)))
          config = wider;
      }
    state.setNodeConfig(result, config);
  }
  return Error::success();
}

/// Gives a state one scale at its input, at its output and in every copy
/// between them. Without floats, the state is fed back as integers, and one
/// scale keeps its unchanged elements from being rounded again.
static void joinStates(const StatePaths &paths, QuantizeState &state) {
  ScaleGroups &groups = state.getScaleGroups();
  auto join = [&](Value a, Value b) {
    a = getOrigin(a);
    b = getOrigin(b);
    if (!groups.contains(a) || !groups.contains(b))
      return;
    Group &first = groups.get(a);
    Group &second = groups.get(b);
    if (&first == &second || first.isFixed() || second.isFixed() ||
        !first.statistics || !second.statistics)
      return;
    auto pooled = std::make_shared<TensorStatistics>();
    pooled->pool(*first.statistics);
    pooled->pool(*second.statistics);
    Group joined{first.name, pooled, second.config};
    joined.isPinned = true;
    logDecision("joined", b, "holds the same state as {0}", describeValue(a));
    groups.join(a, b, std::move(joined));
  };
  for (auto [input, output] : paths.ports)
    join(input, output);
  DenseSet<Value> inputs(llvm::from_range, llvm::make_first_range(paths.ports));
  for (Operation *node : getAllOps(state.getBody()))
    if (paths.nodes.contains(node) &&
        (onlyMovesElements(node) || node->hasTrait<CopiesOperands>()))
      for (Value operand : node->getOperands())
        if (paths.nodes.contains(getOrigin(operand).getDefiningOp()) ||
            inputs.contains(getOrigin(operand)))
          join(operand, node->getResult(0));
}

void quantopt::fitGroupsToStates(QuantizeState &state) {
  StatePaths paths = findStatePaths(state);
  if (state.getTarget().isIntegerOnly)
    joinStates(paths, state);
  ScaleGroups &groups = state.getScaleGroups();
  for (Value value : findUnsettledValues(paths, state)) {
    if (!groups.contains(value))
      continue;
    Group &group = groups.get(value);
    if (group.isFixed() || !group.statistics ||
        group.statistics->getRange().isEmpty())
      continue;
    // A state may swing to the other side too, unless something bounds it.
    Range seen = group.statistics->getRange();
    float room = kUnsettledRoom * seen.getMagnitude();
    group.range = {seen.min < 0 ? -room : 0, seen.max > 0 ? room : 0};
    group.isPinned = true;
  }
}
