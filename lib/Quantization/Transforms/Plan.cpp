//===- Plan.cpp - The plan, as the passes use it --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Plan.h"
#include "Analysis/Obstacles.h"
#include "Analysis/Roles.h"
#include "Transforms/Rules.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Kernels/Rescale.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Kind = Placement::Kind;
using Group = ScaleGroups::Group;
using Mode = QuantScheme::Mode;

static Expected<Attribute>
toAttr(const Group &group, ArrayRef<Attribute> tensors, MLIRContext *context) {
  Type given;
  std::map<Mode, SmallVector<Attribute, 1>> types;
  if (group.given) {
    QO_ASSIGN(given, getQuantizedType(context, *group.given, {}));
  } else {
    for (const auto &[scheme, params] : group.chosen) {
      QO_ASSIGN(Type type, getQuantizedType(context, params, {}));
      types[scheme.mode].push_back(TypeAttr::get(type));
    }
  }
  auto list = [&](Mode mode) {
    return types.contains(mode) ? ArrayAttr::get(context, types[mode])
                                : nullptr;
  };
  return ScaleGroupAttr::get(context, ArrayAttr::get(context, tensors),
                             list(Mode::Affine), list(Mode::Symmetric), given,
                             group.isPinned);
}

Error quantopt::storeScaleGroups(QuantizeState &state) {
  MLIRContext *context = state.getModule().getContext();
  ScaleGroups &groups = state.getScaleGroups();
  llvm::MapVector<const Group *, SmallVector<Attribute, 1>> members;
  for (Value value : getNamedValues(state.getNetwork()))
    if (groups.contains(value) && !groups.get(value).chosen.empty())
      members[&groups.get(value)].push_back(
          StringAttr::get(context, getTensorName(value)));
  SmallVector<Attribute> entries;
  for (const auto &[group, tensors] : members) {
    QO_ASSIGN(entries.emplace_back(), toAttr(*group, tensors, context));
  }
  state.getModule()->removeAttr(kScaleGroupsAttr);
  if (!entries.empty())
    state.getModule()->setAttr(kScaleGroupsAttr,
                               ArrayAttr::get(context, entries));
  return Error::success();
}

Error quantopt::storeSharedTable(const TableChain &chain,
                                 const LookupTable &table) {
  MLIRContext *context = chain.source.getContext();
  QO_ASSIGN(Type input, getQuantizedType(context, table.input, {}));
  QO_ASSIGN(Type output, getQuantizedType(context, table.output, {}));
  chain.ops.back()->setAttr(
      kSharedTableAttr,
      SharedTableAttr::get(context, input, output,
                           DenseI32ArrayAttr::get(context, table.entries)));
  return Error::success();
}

Error quantopt::indexTables(QuantizeState &state) {
  std::map<size_t, SmallVector<Operation *>> tables;
  for (Operation *node : getAllOps(state.getBody()))
    if (Placement placement = state.getPlacement(node);
        placement.kind == Kind::InTable)
      tables[placement.index].push_back(node);
  std::vector<TableChain> &chains = state.getTableChains() = {};
  for (const auto &[index, ops] : tables) {
    std::optional<TableChain> chain = TableChain::of(ops);
    if (!chain)
      return atNode(ops.back(),
                    makeError("the nodes of its table are no function of one "
                              "tensor; remove their '{0}'",
                              kPlacementAttr));
    if (auto table =
            ops.back()->getAttrOfType<SharedTableAttr>(kSharedTableAttr))
      chain->shared = LookupTable{getQuantParams(table.getInput()),
                                  getQuantParams(table.getOutput()),
                                  table.getEntries().asArrayRef().vec()};
    // A person may have left gaps between the numbers.
    if (index != chains.size())
      for (Operation *op : ops)
        state.setPlacement(op, {Kind::InTable,
                                state.getPlacement(op).hasQuantizedResult,
                                chains.size()});
    chains.push_back(std::move(*chain));
  }
  return Error::success();
}

static Group toGroup(ScaleGroupAttr attr) {
  Group group{.isPinned = attr.getPinned()};
  if (Type given = attr.getGiven()) {
    group.given = getQuantParams(given);
    // Only a group with parameters is stored again.
    group.setParams({}, *group.given);
  }
  for (auto [mode, types] : {std::pair(Mode::Affine, attr.getAffine()),
                             {Mode::Symmetric, attr.getSymmetric()}})
    for (Attribute type : types ? types.getValue() : ArrayRef<Attribute>()) {
      QuantParams params = getQuantParams(cast<TypeAttr>(type).getValue());
      group.setParams(QuantScheme().setMode(mode).setQType(params.type),
                      params);
    }
  return group;
}

static Error indexScaleGroups(QuantizeState &state) {
  ScaleGroups &groups = state.getScaleGroups() = {};
  llvm::StringMap<Value> ungrouped;
  SmallVector<Value> values =
      llvm::filter_to_vector(getNamedValues(state.getNetwork()), isF32Tensor);
  for (Value value : values)
    ungrouped[getTensorName(value)] = value;

  auto entries = state.getModule()->getAttrOfType<ArrayAttr>(kScaleGroupsAttr);
  for (Attribute entry : entries ? entries.getValue() : ArrayRef<Attribute>()) {
    auto attr = cast<ScaleGroupAttr>(entry);
    Value first;
    for (StringRef name : attr.getTensors().getAsValueRange<StringAttr>()) {
      Value member = std::exchange(ungrouped[name], nullptr);
      if (!member)
        return makeError("'{0}' is no f32 tensor, or is in two groups; remove "
                         "it",
                         name);
      if (first) {
        groups.follow(member, first);
        continue;
      }
      Group group = toGroup(attr);
      group.name = name;
      groups.add(first = member, std::move(group));
    }
  }

  // No node rounds the remaining tensors, unless a person has edited a
  // placement.
  for (Operation *op : getAllOps(state.getBody()))
    if (isa<DequantizeOp>(op) && isGiven(op->getResult(0)))
      values.push_back(op->getResult(0));
  for (Value value : values)
    if (!groups.contains(value))
      groups.add(value, makeOwnGroup(value, state));
  return Error::success();
}

Error quantopt::indexPlan(QuantizeState &state) {
  QO_TRY(indexTables(state));
  return inContext(kScaleGroupsAttr, indexScaleGroups(state));
}

static bool suits(Placement placement, Operation *node,
                  const QuantizeState &state) {
  const NodeConfig &config = state.getNodeConfig(node->getResult(0));
  bool isWeighted = isa<WeightedOpInterface>(node);
  switch (placement.kind) {
  case Kind::WeightOnly:
    return (isWeighted && config.keepsFloatTensors()) || isEmbedding(node) ||
           isa<RecurrentOp>(node);
  case Kind::Dynamic:
    return (config.isDynamic || !isWeighted) &&
           findDynamicObstacle(node, state).empty();
  case Kind::Quantized:
    return !config.keepsFloatTensors() && !isa<RecurrentOp>(node);
  case Kind::InTable:
    return node->getNumResults() == 1 &&
           getTableUse(node, /*leakyReluUsesTable=*/true) != TableUse::Never;
  case Kind::ResidualAdd:
    return isa<BinaryOpInterface>(node);
  default:
    return false;
  }
}

static Error checkPlacement(Operation *node, const RuledNodes &ruled,
                            const QuantizeState &state) {
  Placement placement = state.getPlacement(node);
  if (placement.kind == Kind::Float ||
      (placement.kind == Kind::Nested && isa<NestingOpInterface>(node)))
    return Error::success();
  bool followsRule =
      placement.kind == Kind::WeightOnly && ruled.lookup(node).sparesWeights;
  if (!isNode(node) || isa<NestingOpInterface>(node) ||
      !(followsRule || suits(placement, node, state)))
    return makeError("it cannot be placed as '{0}'; remove the attribute",
                     stringifyPlacementKind(placement.kind));
  if (std::optional<Obstacle> obstacle =
          findObstacle(node, state, placement.kind == Kind::InTable))
    return makeError("it must stay in float, as {0}; remove the attribute",
                     obstacle->reason);
  return Error::success();
}

Error quantopt::checkPlan(QuantizeState &state) {
  QO_ASSIGN(RuledNodes ruled, findRuledNodes(state));
  for (Operation *node : getAllOps(state.getBody())) {
    QO_TRY(atNode(
        node, inContext(kPlacementAttr, checkPlacement(node, ruled, state))));
    // A reason to stay in float is stale unless the node computes in float.
    if (Placement placement = state.getPlacement(node);
        placement.kind != Kind::Float && placement.kind != Kind::WeightOnly)
      node->removeAttr(kFloatReasonAttr);
  }
  return indexPlan(state);
}
