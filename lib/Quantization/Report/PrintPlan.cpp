//===- PrintPlan.cpp - What will become of each node ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Report/Printing.h"

#include "Analysis/Describing.h"
#include "Analysis/Roles.h"
#include "Analysis/SlowStates.h"
#include "Analysis/StatePaths.h"
#include "Pipeline/Pipeline.h"
#include "Search/Trial.h"
#include "Transforms/Transforms.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Quoting.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Stage = QuantizeState::Stage;

static void printHeading(Value value, StringRef placement, raw_ostream &os) {
  Operation *node = value.getDefiningOp();
  os << escapeName(getTensorName(value)) << " ("
     << (node ? node->getName().stripDialect() : "input") << ')';
  if (node)
    os << " runs " << escapeName(placement);
  os << '\n';
}

static void printPlanned(Value value, QuantizeState &state, raw_ostream &os) {
  Operation *node = value.getDefiningOp();
  printHeading(value, node ? explainPlacement(node, state) : "", os);
  if (const TensorStatistics *statistics = state.findStatistics(value))
    os << "  range: " << formatRange(statistics->getRange()) << '\n';
  ScaleGroups &groups = state.getScaleGroups();
  if (groups.contains(value) && !groups.get(value).chosen.empty()) {
    const ScaleGroups::Group &group = groups.get(value);
    os << "  group: " << escapeName(group.name) << '\n';
    for (const QuantParams &params : llvm::make_second_range(group.chosen))
      os << "  parameters: " << formatParams(params) << '\n';
  }
  if (auto op = dyn_cast_or_null<WeightedOpInterface>(node);
      op && isConstant(op.getWeights()) &&
      state.getPlacement(op).kind != Placement::Kind::Float) {
    QuantScheme scheme = state.getNodeConfig(value).getWeightScheme();
    os << "  weights: " << scheme.qType.str() << " with a scale for each "
       << QuantScheme::kLevelNames[static_cast<size_t>(scheme.level)] << '\n';
  }
}

/// The plan is gone, but the types tell what it was.
static void printQuantized(Value value, raw_ostream &os) {
  Operation *node = value.getDefiningOp();
  auto weighted = dyn_cast_or_null<WeightedOpInterface>(node);
  std::optional<QuantParams> weights =
      weighted ? findQuantParams(weighted.getWeights()) : std::nullopt;
  std::string placement = "on plain types";
  if (node && node->hasAttr(kFloatReasonAttr))
    placement =
        "in float: " + node->getAttrOfType<StringAttr>(kFloatReasonAttr).str();
  else if (node && roundsDynamically(node))
    placement = "on integers, with a scale from each run";
  else if (weights && !isQuantized(weighted.getInput().getType()))
    placement = "with quantized weights";
  else if (node && llvm::any_of(node->getOperandTypes(), isQuantized))
    placement = "on integers";
  printHeading(value, placement, os);
  if (std::optional<QuantParams> params = findParams(value)) {
    if (params->isPerTensor()) {
      auto [min, max] = getRepresentable(*params);
      os << "  range: " << formatRange({min, max}) << '\n';
    }
    os << "  parameters: " << formatParams(*params) << '\n';
  }
  if (weights)
    os << "  weights: " << formatParams(*weights) << '\n';
}

/// Without statistics, only the placements can be known.
static Error plan(QuantizeState &copy) {
  if (copy.getStage() == Stage::Calibrated)
    return completePlan(copy);
  if (copy.getStage() == Stage::Float && failed(configureNetwork(copy, {})))
    return makeError("there is no plan for a network that --configure refuses");
  return placeNodes(copy);
}

Expected<std::string> quantopt::describePlan(QuantizeState &state) {
  std::string text;
  llvm::raw_string_ostream os(text);
  if (state.getStage() >= Stage::Quantized) {
    for (Value value : getNamedValues(state.getNetwork()))
      printQuantized(value, os);
    return text;
  }
  QO_ASSIGN(std::unique_ptr<Trial> copy, Trial::run(state, plan));
  QuantizeState &planned = copy->getState();
  StatePaths paths = findStatePaths(planned);
  DenseSet<Value> unsettled = findUnsettledValues(paths, planned);
  for (Value value : getNamedValues(copy->getNetwork())) {
    printPlanned(value, planned, os);
    // With floats, the heading of such a node gives the reason.
    if (planned.getTarget().isIntegerOnly &&
        paths.nodes.contains(value.getDefiningOp()))
      os << "  rule: it carries a state, so its default is the widest type\n";
    if (ScaleGroups &groups = planned.getScaleGroups();
        unsettled.contains(value) && groups.contains(value) &&
        !groups.get(value).chosen.empty())
      os << "  rule: it follows a slow state, so its range has room to grow\n";
  }
  return text;
}
