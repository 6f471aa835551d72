//===- Grouping.cpp - Deciding which tensors share a scale ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Phases.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"
#include "quantopt/Quantization/Host.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Group = ScaleGroups::Group;

using Limits = DenseMap<Value, Range>;

static std::optional<QuantParams> findGivenParams(Value value) {
  SmallVector<Operation *> casts(
      llvm::make_filter_range(value.getUsers(), llvm::IsaPred<QuantizeOp>));
  // The order of the uses is no part of the graph.
  llvm::sort(casts, std::mem_fn(&Operation::isBeforeInBlock));
  Value quantized = casts.empty() ? Value() : casts.front()->getResult(0);
  if (auto cast = value.getDefiningOp<DequantizeOp>())
    quantized = cast.getInput();
  if (!quantized)
    return std::nullopt;
  QuantParams params = getQuantParams(quantized.getType());
  return params.isPerTensor() && params.type.bits <= 16 ? std::optional(params)
                                                        : std::nullopt;
}

bool quantopt::isGiven(Value value) {
  return findGivenParams(value).has_value();
}

static void addOwnGroup(Value value, const Limits &limits,
                        QuantizeState &state) {
  Group group{.name = getTensorName(value),
              .config = state.getNodeConfig(value)};
  // The state owns the statistics, and outlives its groups.
  group.statistics = {std::shared_ptr<void>(), state.findStatistics(value)};
  // A runtime may fuse a float softmax with the casts around it.
  auto producer = value.getDefiningOp<QuantizableOpInterface>();
  group.isUnitInterval =
      producer && producer.getScaleRule() == ScaleRule::UnitInterval;
  if (limits.contains(value))
    group.range = limits.at(value);
  group.given = findGivenParams(value);
  state.getScaleGroups().add(value, std::move(group));
}

/// Joins the groups of an operand and the result of its reader, if no member's
/// step grows much by that.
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
  // What is only ever copied into the result has no step of its own to lose.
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
  QO_ASSIGN(float step, getStep(joined));
  if (step <= kMaxGrowth * finest)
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
      cast<QuantizableOpInterface>(node).getScaleRule() == ScaleRule::Shared &&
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

Error quantopt::formScaleGroups(QuantizeState &state) {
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
