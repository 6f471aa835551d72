//===- ChooseScales.cpp - Deciding which tensors share a scale ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Describing.h"
#include "Analysis/Roles.h"
#include "Transforms/Plan.h"
#include "Transforms/Rules.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Quantization/Host.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Group = ScaleGroups::Group;

using Limits = DenseMap<Value, Range>;

static Target::ResultScale getResultScale(Operation *node,
                                          const QuantizeState &state) {
  const Target::OpSupport *support =
      node ? state.getTarget().find(node->getName().getStringRef()) : nullptr;
  return support && state.getPlacement(node).kind == Placement::Kind::Quantized
             ? support->resultScale
             : Target::ResultScale::Free;
}

Group quantopt::makeOwnGroup(Value value, const QuantizeState &state) {
  Group group{.name = getTensorName(value),
              .config = state.getNodeConfig(value)};
  // The state owns the statistics, and outlives its groups.
  group.statistics = {std::shared_ptr<void>(), state.findStatistics(value)};
  // A runtime may fuse a float softmax with the casts around it.
  auto producer = value.getDefiningOp<QuantizableOpInterface>();
  group.isUnitInterval =
      producer && producer.getScaleRule() == ScaleRule::UnitInterval;
  if (isa_and_nonnull<SigmoidOp, TanhOp>(producer.getOperation()) &&
      getResultScale(producer, state) == Target::ResultScale::Fixed) {
    group.isUnitInterval = true;
    group.isSigned = isa<TanhOp>(producer);
  }
  group.given = findGivenParams(value);
  group.isPinned = group.isFixed();
  return group;
}

static void addOwnGroup(Value value, const Limits &limits,
                        QuantizeState &state) {
  Group group = makeOwnGroup(value, state);
  if (limits.contains(value)) {
    group.range = limits.at(value);
    group.isPinned = true;
    logDecision("masks", value, "is cut to {0}", formatRange(*group.range));
  }
  state.getScaleGroups().add(value, std::move(group));
}

/// Joins the scale groups of an operand and of its reader's result, unless that
/// makes the step of any member much coarser.
static Error joinIfCheap(OpOperand &use, QuantizeState &state) {
  constexpr float kMaxGrowth = 1.06F; // 0.5 dB
  ScaleGroups &groups = state.getScaleGroups();
  Value operand = getOrigin(use.get());
  Value result = use.getOwner()->getResult(0);
  if (!groups.contains(operand))
    return Error::success();
  Group &from = groups.get(operand);
  Group &to = groups.get(result);
  const NodeConfig &config = state.getNodeConfig(result);
  const NodeConfig &other = from.config;
  if (&from == &to || !other.crossLayer ||
      other.activations != config.activations ||
      other.calibration != config.calibration || from.isFixed() ||
      to.isFixed() || !from.statistics || !to.statistics)
    return Error::success();

  auto getStep = [&](Group &group) -> Expected<float> {
    QO_ASSIGN(QuantParams params,
              group.getParams(config.getActivationScheme(),
                              Host::get(*result.getContext()).calibrators));
    return params.scales[0];
  };
  QO_ASSIGN(float finest, getStep(to));
  finest = to.finestStep.value_or(finest);
  // An operand that is only copied into the result has no finer step to lose.
  if (!use.getOwner()->hasTrait<CopiesOperands>() || !operand.hasOneUse() ||
      from.size != 1) {
    QO_ASSIGN(float step, getStep(from));
    finest = std::min(finest, from.finestStep.value_or(step));
  }

  auto pooled = std::make_shared<TensorStatistics>();
  pooled->pool(*from.statistics);
  pooled->pool(*to.statistics);
  Group joined{to.name, pooled, config};
  joined.finestStep = finest;
  joined.isPinned = true;
  QO_ASSIGN(float step, getStep(joined));
  bool isCheap = step <= kMaxGrowth * finest;
  logDecision(isCheap ? "joined" : "kept-apart", result,
              "and {0} need {1:f2} times the finer step to share one",
              describeValue(operand), step / finest);
  if (isCheap)
    groups.join(operand, result, std::move(joined));
  return Error::success();
}

static Error groupResult(Operation *node, const Limits &limits,
                         QuantizeState &state) {
  Value result = node->getResult(0);
  ScaleGroups &groups = state.getScaleGroups();
  bool isQuantized =
      state.getPlacement(node).kind == Placement::Kind::Quantized;
  if (isQuantized &&
      (onlyMovesElements(node) ||
       getResultScale(node, state) == Target::ResultScale::Input) &&
      !state.hasOverrides(result) &&
      groups.contains(getOrigin(node->getOperand(0)))) {
    groups.follow(result, getOrigin(node->getOperand(0)));
    return Error::success();
  }
  addOwnGroup(result, limits, state);
  if (isQuantized && node->hasTrait<JoinsScales>() &&
      state.getNodeConfig(result).crossLayer)
    for (OpOperand &use : node->getOpOperands())
      QO_TRY(joinIfCheap(use, state));
  return Error::success();
}

static Error formScaleGroups(QuantizeState &state) {
  state.getScaleGroups() = {};
  func::FuncOp network = state.getNetwork();
  Limits limits = limitMasks(state);
  for (Value value : getNamedValues(network))
    if (isF32Tensor(value) && !value.getDefiningOp<NodeOpInterface>())
      addOwnGroup(value, limits, state);
  return tryEachNode(network.front(), [&](Operation *node, RewriterBase &) {
    if (isa<DequantizeOp>(node) && isGiven(node->getResult(0)))
      addOwnGroup(node->getResult(0), limits, state);
    return isa<NodeOpInterface>(node) && isF32Tensor(node->getResult(0))
               ? groupResult(node, limits, state)
               : Error::success();
  });
}

/// Whether `node`, which only moves elements, keeps the type of its input.
static bool inheritsType(Operation *node, const QuantizeState &state) {
  Value source = getOrigin(node->getOperand(0));
  return !state.hasOverrides(node->getResult(0)) && source.getDefiningOp() &&
         state.getPlacement(source.getDefiningOp()).hasQuantizedResult &&
         !state.getNodeConfig(source).outputInt32;
}

/// Returns the tensors that `node` reads or writes in its own activation
/// scheme.
static SmallVector<Value> findRoundedTensors(Operation *node,
                                             QuantizeState &state) {
  Placement placement = state.getPlacement(node);
  if (placement.kind == Placement::Kind::ResidualAdd)
    return {node->getOperand(placement.index)};
  if (placement.kind == Placement::Kind::InTable) {
    const TableChain &chain = state.getTableChains()[placement.index];
    if (node == chain.ops.back())
      return {chain.source, chain.getResult()};
  }
  if (placement.kind != Placement::Kind::Quantized)
    return {};
  auto op = cast<QuantizableOpInterface>(node);
  Value result = node->getResult(0);
  if (onlyMovesElements(node))
    return inheritsType(node, state) ? SmallVector<Value>()
                                     : SmallVector<Value>{result};
  SmallVector<Value> rounded;
  for (auto [index, operand] : llvm::enumerate(node->getOperands()))
    if (op.getOperandRole(index) != OperandRole::Parameter)
      rounded.push_back(operand);
  if (!isa<WeightedOpInterface>(node) ||
      (placement.hasQuantizedResult &&
       !state.getNodeConfig(result).outputInt32))
    rounded.push_back(result);
  return rounded;
}

Error quantopt::chooseScales(QuantizeState &state) {
  QO_TRY(indexTables(state));
  QO_TRY(formScaleGroups(state));
  fitGroupsToStates(state);
  ScaleGroups &groups = state.getScaleGroups();
  const Host &host = Host::get(*state.getModule().getContext());
  std::set<std::pair<const Group *, QuantType>> logged;
  for (Operation *node : getAllOps(state.getBody()))
    for (Value value : findRoundedTensors(node, state)) {
      value = getOrigin(value);
      if (!groups.contains(value))
        continue;
      Group &group = groups.get(value);
      QuantScheme scheme =
          state.getNodeConfig(node->getResult(0)).getActivationScheme();
      Expected<QuantParams> params = group.getParams(scheme, host.calibrators);
      if (!params)
        return atNode(node, params.takeError());
      group.setParams(scheme, *params);
      if (logged.emplace(&group, params->type).second)
        logDecision("scales", value, "gets {0}", formatParams(*params));
    }
  return storeScaleGroups(state);
}
