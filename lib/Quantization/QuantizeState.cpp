//===- QuantizeState.cpp - What the passes share --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/QuantizeState.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/JsonAttr.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Json.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;

static constexpr StringRef kStageNames[] = {"float", "configured", "calibrated",
                                            "quantized"};

SmallVector<Value> quantopt::getNamedValues(func::FuncOp network) {
  SmallVector<Value> values(network.getArguments());
  for (Operation *node : network.getOps<net::NodeOpInterface>())
    values.push_back(node->getResult(0));
  return values;
}

static Attribute getConfigAttr(func::FuncOp network, Value value) {
  if (auto input = dyn_cast<BlockArgument>(value))
    return network.getArgAttr(input.getArgNumber(), net::kConfigAttr);
  return value.getDefiningOp()->getAttr(net::kConfigAttr);
}

/// A null attribute removes the one that is there.
static void setConfigAttr(func::FuncOp network, Value value, Attribute attr) {
  auto input = dyn_cast<BlockArgument>(value);
  if (input && attr)
    network.setArgAttr(input.getArgNumber(), net::kConfigAttr, attr);
  else if (input)
    network.removeArgAttr(input.getArgNumber(), net::kConfigAttr);
  else if (attr)
    value.getDefiningOp()->setAttr(net::kConfigAttr, attr);
  else
    value.getDefiningOp()->removeAttr(net::kConfigAttr);
}

Error QuantizeState::load() {
  if (network)
    return Error::success();
  QO_ASSIGN(network, net::findNetwork(module));
  if (auto name = module->getAttrOfType<StringAttr>(net::kStageAttr)) {
    const auto *found = llvm::find(kStageNames, name.getValue());
    if (found == std::end(kStageNames))
      return makeError("'{0}' cannot be '{1}'", net::kStageAttr,
                       name.getValue());
    stage = static_cast<Stage>(found - kStageNames);
  }
  if (Attribute recorded = module->getAttr(net::kConfigAttr)) {
    QO_ASSIGN(ConfigLevel level,
              parseConfig(formatJson(net::toJson(recorded)), net::kConfigAttr));
    QO_TRY(config.apply(level));
    QO_TRY(checkNodeConfig(config.node,
                           [](StringRef) { return net::kConfigAttr.str(); }));
  }
  QO_ASSIGN(target, Target::getBuiltIn(config.target));
  QO_TRY(loadNodeConfigs());
  return loadStatistics();
}

Error QuantizeState::loadNodeConfigs() {
  for (Value value : getNamedValues(network)) {
    if (Attribute difference = getConfigAttr(network, value)) {
      QO_ASSIGN(NodeConfig node,
                inContext("node '" + net::getTensorName(value) + "'",
                          addDifference(config.node, net::toJson(difference))));
      nodeConfigs[value] = node;
    }
  }
  return Error::success();
}

Error QuantizeState::loadStatistics() {
  for (auto observe : network.getOps<net::ObserveOp>()) {
    std::string name = net::getTensorName(observe.getInput());
    QO_ASSIGN(Tensor bytes, net::readElementsAttr(observe.getStatistics()));
    QO_ASSIGN(TensorStatistics tensor,
              inContext("tensor '" + name + "'",
                        TensorStatistics::deserialize(
                            {bytes.getData(), bytes.getBytes().size()})));
    QO_TRY(statistics.merge(name, std::move(tensor)));
  }
  return Error::success();
}

void QuantizeState::setStage(Stage next) {
  stage = next;
  MLIRContext *context = module.getContext();
  bool isFinal = stage == Stage::Quantized;
  net::stampVersion(module);
  module->setAttr(
      net::kStageAttr,
      StringAttr::get(context, kStageNames[static_cast<size_t>(stage)]));
  module->setAttr(
      net::kConfigAttr,
      net::toAttr(context, config.toJson(/*withSampleKeys=*/!isFinal)));
  if (!isFinal)
    return;
  module->removeAttr(net::kSamplesAttr);
  for (Value value : getNamedValues(network))
    setConfigAttr(network, value, nullptr);
}

Error QuantizeState::setConfig(QuantConfig next) {
  QO_ASSIGN(target,
            inContext(next.locate("target"), Target::getBuiltIn(next.target)));
  config = std::move(next);
  config.target = target.name;
  // The module may reach the next process through a pipe, or another folder.
  config.data = getSamplesPath();
  nodeConfigs.clear();
  for (Value value : getNamedValues(network))
    setConfigAttr(network, value, nullptr);
  return Error::success();
}

const NodeConfig &QuantizeState::getNodeConfig(Value value) const {
  auto found = nodeConfigs.find(value);
  return found == nodeConfigs.end() ? config.node : found->second;
}

void QuantizeState::setNodeConfig(Value value, const NodeConfig &node) {
  if (node == config.node)
    return;
  nodeConfigs[value] = node;
  setConfigAttr(
      network, value,
      net::toAttr(module.getContext(), getDifference(node, config.node)));
}

std::string QuantizeState::getSamplesPath() const {
  auto samples = module->getAttrOfType<StringAttr>(net::kSamplesAttr);
  if (!config.data.empty() || !samples)
    return config.data;
  auto file = module->getLoc()->findInstanceOf<FileLineColLoc>();
  return resolveBeside(file ? file.getFilename().getValue() : "", samples);
}

void QuantizeState::setPlacement(Operation *node, Placement placement) {
  placements[node] = placement;
  node->removeAttr(net::kFloatReasonAttr);
}

void QuantizeState::keepInFloat(Operation *node, const Twine &reason) {
  auto text = StringAttr::get(node->getContext(), reason);
  node->setAttr(net::kFloatReasonAttr, text);
  floatNodes[node] = text.getValue();
}

void QuantizeState::clearPlacements() {
  placements.clear();
  floatNodes.clear();
}

const TensorStatistics *QuantizeState::findStatistics(Value value) const {
  return statistics.find(net::getTensorName(value));
}

void QuantizeState::insertObservers() {
  OpBuilder builder = OpBuilder::atBlockBegin(&network.front());
  for (Value value : getNamedValues(network)) {
    std::string name = net::getTensorName(value);
    const TensorStatistics *tensor = statistics.find(name);
    if (!tensor || !net::isF32Tensor(value))
      continue;
    if (Operation *node = value.getDefiningOp())
      builder.setInsertionPointAfter(node);
    Range range =
        tensor->getRange().isEmpty() ? Range{0, 0} : tensor->getRange();
    auto observe = net::ObserveOp::create(
        builder, value.getLoc(), value.getType(), value,
        net::toAttr(builder.getContext(), Clamp{range.min, range.max}),
        net::makeElementsAttr(
            builder.getContext(),
            Tensor::vectorOf(llvm::arrayRefFromStringRef(tensor->serialize())),
            name + ".statistics"));
    value.replaceAllUsesExcept(observe, observe);
  }
}

void QuantizeState::removeObservers() {
  for (auto observe :
       llvm::make_early_inc_range(network.getOps<net::ObserveOp>())) {
    observe.replaceAllUsesWith(observe.getInput());
    observe.erase();
  }
}

Value QuantizeState::castTo(Value value, Type elementType, OpBuilder &builder) {
  RankedTensorType from = net::getTensorType(value);
  if (from.getElementType() == elementType)
    return value;
  Value &cast = casts[{value, elementType}];
  if (cast)
    return cast;
  RankedTensorType to = from.clone(elementType);
  if (!net::isQuantized(to))
    cast = net::DequantizeOp::create(builder, value.getLoc(), to, value);
  else if (net::isQuantized(from))
    cast = net::RequantizeOp::create(builder, value.getLoc(), to, value);
  else
    cast = net::QuantizeOp::create(builder, value.getLoc(), to, value);
  return cast;
}
