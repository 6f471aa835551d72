//===- PlanAttributes.cpp - Keeps the plan in the module ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/PlanAttributes.h"

#include "Analysis/Obstacles.h"
#include "Analysis/Roles.h"
#include "Analysis/SharedWeights.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Kernels/Rescale.h"
#include "quantopt/Support/Names.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Kind = Placement::Kind;
using Group = ScaleGroups::Group;

/// Parallel to `Placement::Kind`.
static constexpr StringRef kKindNames[] = {
    "float",        "weight_only", "quantized", "table",
    "residual_add", "nested",      "dynamic"};

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static Expected<Attribute> toTypeAttr(const QuantParams &params,
                                      Builder &builder) {
  QO_ASSIGN(Type type, getQuantizedType(builder.getContext(), params, {}));
  return TypeAttr::get(type);
}

static Attribute toAttr(Placement placement, Builder &builder) {
  NamedAttrList fields;
  fields.set("kind", builder.getStringAttr(
                         kKindNames[static_cast<size_t>(placement.kind)]));
  if (placement.hasQuantizedResult)
    fields.set("quantized_result", builder.getUnitAttr());
  if (placement.kind == Kind::InTable || placement.kind == Kind::ResidualAdd)
    fields.set("index", builder.getI64IntegerAttr(
                            static_cast<int64_t>(placement.index)));
  return builder.getDictionaryAttr(fields);
}

static Expected<Attribute> toAttr(const LookupTable &table, Builder &builder) {
  QO_ASSIGN(Attribute input, toTypeAttr(table.input, builder));
  QO_ASSIGN(Attribute output, toTypeAttr(table.output, builder));
  return builder.getDictionaryAttr(
      {{"input", input},
       {"output", output},
       {"entries", builder.getDenseI32ArrayAttr(table.entries)}});
}

static Expected<Attribute>
toAttr(const Group &group, ArrayRef<Attribute> tensors, Builder &builder) {
  NamedAttrList fields;
  fields.set("tensors", builder.getArrayAttr(tensors));
  if (group.isPinned)
    fields.set("pinned", builder.getUnitAttr());
  if (group.given) {
    QO_ASSIGN(Attribute given, toTypeAttr(*group.given, builder));
    fields.set("given", given);
    return builder.getDictionaryAttr(fields);
  }
  std::map<StringRef, SmallVector<Attribute>> byMode;
  for (const auto &[scheme, params] : group.chosen) {
    StringRef mode = QuantScheme::kModeNames[static_cast<size_t>(scheme.mode)];
    QO_ASSIGN(byMode[mode].emplace_back(), toTypeAttr(params, builder));
  }
  for (const auto &[mode, types] : byMode)
    fields.set(mode, builder.getArrayAttr(types));
  return builder.getDictionaryAttr(fields);
}

static Error writeGroups(QuantizeState &state, Builder &builder) {
  ScaleGroups &groups = state.getScaleGroups();
  llvm::MapVector<const Group *, SmallVector<Attribute, 1>> members;
  for (Value value : getNamedValues(state.getNetwork()))
    if (groups.contains(value) && !groups.get(value).chosen.empty())
      members[&groups.get(value)].push_back(
          builder.getStringAttr(getTensorName(value)));
  SmallVector<Attribute> entries;
  for (const auto &[group, tensors] : members) {
    QO_ASSIGN(entries.emplace_back(), toAttr(*group, tensors, builder));
  }
  if (!entries.empty())
    state.getModule()->setAttr(kScaleGroupsAttr, builder.getArrayAttr(entries));
  return Error::success();
}

Error quantopt::writePlan(QuantizeState &state) {
  Builder builder(state.getModule());
  for (Operation *node : getAllOps(state.getBody()))
    if (Placement placement = state.getPlacement(node);
        placement.kind != Kind::Float)
      node->setAttr(kPlacementAttr, toAttr(placement, builder));
  for (const TableChain &chain : state.getTableChains()) {
    if (!chain.shared)
      continue;
    QO_ASSIGN(Attribute table, toAttr(*chain.shared, builder));
    chain.ops.back()->setAttr(kSharedTableAttr, table);
  }
  return writeGroups(state, builder);
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

static Error checkKeys(DictionaryAttr fields, ArrayRef<StringRef> known) {
  for (NamedAttribute field : fields)
    if (!llvm::is_contained(known, field.getName().getValue()))
      return makeError("unknown key '{0}'{1}", field.getName().getValue(),
                       suggestNearest(field.getName(), known));
  return Error::success();
}

static Expected<QuantParams> readParams(Attribute attr) {
  auto type = dyn_cast_or_null<TypeAttr>(attr);
  if (!type || isa<ShapedType>(type.getValue()) ||
      !isQuantized(type.getValue()))
    return makeError("expected a type such as !quant.uniform<u8:f32, 0.5:3>");
  QO_TRY(checkTensorType(RankedTensorType::get({}, type.getValue())));
  QuantParams params = getQuantParams(type.getValue());
  if (params.type.bits > 16)
    return makeError("an activation has at most 16 bits");
  return params;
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
    return isa<BinaryOpInterface>(node) && placement.index < 2;
  default:
    return false;
  }
}

static Expected<Placement> readPlacement(DictionaryAttr fields, Operation *node,
                                         bool sharesWeights,
                                         const QuantizeState &state) {
  QO_TRY(checkKeys(fields, {"kind", "quantized_result", "index"}));
  auto name = fields.getAs<StringAttr>("kind");
  const auto *kind = llvm::find(kKindNames, name ? name.getValue() : "");
  if (kind == std::end(kKindNames))
    return makeError("'kind' must be one of {0}", formatNames(kKindNames));
  auto index = fields.getAs<IntegerAttr>("index");
  Placement placement{static_cast<Kind>(kind - kKindNames),
                      fields.contains("quantized_result"),
                      index ? index.getValue().getLimitedValue() : 0};
  if (placement.kind == Kind::Float)
    return Placement();
  if (isa<NestingOpInterface>(node) && placement.kind == Kind::Nested)
    return Placement{Kind::Nested};
  // A layer that no sample reached still reads the weights of its twins.
  if (sharesWeights && placement.kind == Kind::WeightOnly)
    if (std::optional<Obstacle> obstacle = findObstacle(node, state);
        obstacle && obstacle->reason == kUnreached)
      return Placement{Kind::WeightOnly};
  if (!isNode(node) || isa<NestingOpInterface>(node) ||
      !suits(placement, node, state))
    return makeError("it cannot be placed as '{0}'; remove the attribute",
                     *kind);
  if (std::optional<Obstacle> obstacle =
          findObstacle(node, state, placement.kind == Kind::InTable))
    return makeError("it must stay in float, as {0}; remove the attribute",
                     obstacle->reason);
  return placement;
}

static Expected<LookupTable> readTable(DictionaryAttr fields) {
  QO_TRY(checkKeys(fields, {"input", "output", "entries"}));
  QO_ASSIGN(QuantParams input, readParams(fields.get("input")));
  QO_ASSIGN(QuantParams output, readParams(fields.get("output")));
  auto entries = fields.getAs<DenseI32ArrayAttr>("entries");
  int64_t size = input.type.bits <= 8 ? kTableSize8 : kTableSize16;
  if (!entries || entries.size() != size ||
      input.type.getStorageType() != output.type.getStorageType())
    return makeError("needs {0} 'entries', and types that are stored alike",
                     size);
  return LookupTable{input, output, entries.asArrayRef().vec()};
}

static Error takeChain(ArrayRef<Operation *> ops, QuantizeState &state) {
  std::optional<TableChain> chain = TableChain::of(ops);
  if (!chain)
    return makeError("the nodes of its table are no function of one tensor; "
                     "remove their '{0}'",
                     kPlacementAttr);
  if (Attribute table = ops.back()->removeAttr(kSharedTableAttr)) {
    QO_ASSIGN(chain->shared, inContext(kSharedTableAttr,
                                       readTable(cast<DictionaryAttr>(table))));
  }
  for (Operation *op : ops)
    state.setPlacement(op, {Kind::InTable,
                            state.getPlacement(op).hasQuantizedResult,
                            state.getTableChains().size()});
  state.getTableChains().push_back(std::move(*chain));
  return Error::success();
}

static Error takePlacements(QuantizeState &state) {
  state.clearPlacements();
  DenseSet<Operation *> sharers = findWeightSharers(state.getNetwork());
  std::map<size_t, SmallVector<Operation *>> chains;
  for (Operation *node : getAllOps(state.getBody())) {
    Attribute fields = node->removeAttr(kPlacementAttr);
    if (!fields)
      continue;
    Expected<Placement> placement = readPlacement(
        cast<DictionaryAttr>(fields), node, sharers.contains(node), state);
    if (!placement)
      return atNode(node, inContext(kPlacementAttr, placement.takeError()));
    // A layer may have quantized weights, and a reason to compute in float.
    auto reason = node->getAttrOfType<StringAttr>(kFloatReasonAttr);
    state.setPlacement(node, *placement);
    if (reason && placement->kind == Kind::WeightOnly)
      state.keepInFloat(node, reason.getValue());
    if (placement->kind == Kind::InTable)
      chains[placement->index].push_back(node);
  }
  for (ArrayRef<Operation *> ops : llvm::make_second_range(chains))
    QO_TRY(atNode(ops.back(), takeChain(ops, state)));
  return Error::success();
}

static Expected<Group> readGroup(DictionaryAttr fields) {
  QO_TRY(
      checkKeys(fields, {"tensors", "pinned", "given", "affine", "symmetric"}));
  Group group{.isPinned = fields.contains("pinned")};
  if (Attribute given = fields.get("given")) {
    QO_ASSIGN(group.given, readParams(given));
    // So that the group is written again.
    group.setParams({}, *group.given);
  }
  for (auto [mode, key] : llvm::enumerate(QuantScheme::kModeNames)) {
    auto types = fields.getAs<ArrayAttr>(key);
    for (Attribute type : types ? types.getValue() : ArrayRef<Attribute>()) {
      QO_ASSIGN(QuantParams params, readParams(type));
      group.setParams(QuantScheme()
                          .setMode(static_cast<QuantScheme::Mode>(mode))
                          .setQType(params.type),
                      params);
    }
  }
  if (group.chosen.empty())
    return makeError("a group needs a list of 'affine' or 'symmetric' types");
  return group;
}

static Error takeGroups(QuantizeState &state) {
  ScaleGroups &groups = state.getScaleGroups() = {};
  llvm::StringMap<Value> ungrouped;
  SmallVector<Value> values =
      llvm::filter_to_vector(getNamedValues(state.getNetwork()), isF32Tensor);
  for (Value value : values)
    ungrouped[getTensorName(value)] = value;

  auto entries =
      cast_or_null<ArrayAttr>(state.getModule()->removeAttr(kScaleGroupsAttr));
  for (Attribute entry : entries ? entries.getValue() : ArrayRef<Attribute>()) {
    QO_ASSIGN(Group group, readGroup(cast<DictionaryAttr>(entry)));
    auto tensors = cast<DictionaryAttr>(entry).getAs<ArrayAttr>("tensors");
    if (!tensors || !llvm::all_of(tensors, llvm::IsaPred<StringAttr>))
      return makeError("a group needs a list of 'tensors', by name");
    Value first;
    for (StringRef name : tensors.getAsValueRange<StringAttr>()) {
      Value member = std::exchange(ungrouped[name], nullptr);
      if (!member)
        return makeError("'{0}' is no f32 tensor, or is in two groups; remove "
                         "it",
                         name);
      if (first) {
        groups.follow(member, first);
        continue;
      }
      group.name = name;
      groups.add(first = member, group);
    }
  }

  // No node rounds the rest, unless a person has changed a placement.
  for (Operation *op : getAllOps(state.getBody()))
    if (isa<DequantizeOp>(op) && isGiven(op->getResult(0)))
      values.push_back(op->getResult(0));
  for (Value value : values)
    if (!groups.contains(value))
      groups.add(value, makeOwnGroup(value, state));
  return Error::success();
}

Error quantopt::takePlan(QuantizeState &state) {
  QO_TRY(takePlacements(state));
  return inContext(kScaleGroupsAttr, takeGroups(state));
}
