//===- QuantizeState.cpp - What the passes share --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/QuantizeState.h"

#include "Phases.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/JsonAttr.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Json.h"
#include "quantopt/Support/Parallel.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace quantopt;

static constexpr StringRef kStageNames[] = {"float", "configured", "calibrated",
                                            "quantized", "integer"};

static Attribute getConfigAttr(func::FuncOp network, Value value) {
  if (Operation *node = value.getDefiningOp())
    return node->getAttr(net::kConfigAttr);
  auto input = cast<BlockArgument>(value);
  return input.getOwner() == &network.front()
             ? network.getArgAttr(input.getArgNumber(), net::kConfigAttr)
             : nullptr;
}

/// A null attribute removes the one that is there.
static void setConfigAttr(func::FuncOp network, Value value, Attribute attr) {
  if (attr == getConfigAttr(network, value))
    return;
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

static SmallVector<net::ObserveOp> getObservers(func::FuncOp network) {
  SmallVector<net::ObserveOp> observers;
  network.walk([&](net::ObserveOp observe) { observers.push_back(observe); });
  return observers;
}

static Error checkNotTosa(func::FuncOp network) {
  auto has = [&](StringRef dialect) {
    return llvm::any_of(network.front(), [&](Operation &op) {
      return op.getName().getDialectNamespace() == dialect;
    });
  };
  if (has("tosa") && !has("net"))
    return makeError(
        "the network is in TOSA; if it is in float, run --convert-tosa-to-net "
        "first, and else start from its float form");
  return Error::success();
}

Error QuantizeState::load() {
  if (shared->network)
    return Error::success();
  ModuleOp module = getModule();
  QO_ASSIGN(func::FuncOp network, net::findNetwork(module));
  QO_TRY(checkNotTosa(network));
  shared->network = network;
  if (auto name = module->getAttrOfType<StringAttr>(net::kStageAttr)) {
    const auto *found = llvm::find(kStageNames, name.getValue());
    if (found == std::end(kStageNames))
      return makeError("'{0}' cannot be '{1}'", net::kStageAttr,
                       name.getValue());
    shared->stage = static_cast<Stage>(found - kStageNames);
  }
  QuantConfig config;
  if (Attribute recorded = module->getAttr(net::kConfigAttr)) {
    QO_ASSIGN(ConfigLevel level,
              parseConfig(formatJson(net::toJson(recorded)), kRecordedOrigin));
    QO_TRY(config.apply(level));
    QO_TRY(checkNodeConfig(config.node,
                           [](StringRef) { return kRecordedOrigin.str(); }));
  }
  QO_TRY(setConfig(std::move(config)));
  return loadStatistics();
}

Error QuantizeState::loadNodeConfigs() {
  shared->nodeConfigs.clear();
  for (Value value : net::getNamedValues(getNetwork())) {
    if (Attribute difference = getConfigAttr(getNetwork(), value)) {
      QO_ASSIGN(
          shared->nodeConfigs[value],
          inContext("node '" + net::getTensorName(value) + "'",
                    addDifference(getConfig().node, net::toJson(difference))));
    }
  }
  return Error::success();
}

Error QuantizeState::loadStatistics() {
  for (net::ObserveOp observe : getObservers(getNetwork())) {
    std::string name = net::getTensorName(observe.getInput());
    QO_ASSIGN(Tensor bytes, net::readElementsAttr(observe.getStatistics()));
    QO_ASSIGN(TensorStatistics tensor,
              inContext("tensor '" + name + "'",
                        TensorStatistics::deserialize(
                            {bytes.getData(), bytes.getBytes().size()})));
    QO_TRY(getStatistics().merge(name, std::move(tensor)));
  }
  return Error::success();
}

void QuantizeState::setStage(Stage next) {
  shared->stage = next;
  ModuleOp module = getModule();
  MLIRContext *context = module.getContext();
  bool isFinal = next >= Stage::Quantized;
  if (isFinal)
    shared->config.target = getTarget().name;
  net::stampVersion(module);
  module->setAttr(
      net::kStageAttr,
      StringAttr::get(context, kStageNames[static_cast<size_t>(next)]));
  module->setAttr(
      net::kConfigAttr,
      net::toAttr(context, getConfig().toJson(/*withSampleKeys=*/!isFinal)));
  module->removeAttr(net::kTargetAttr);
  if (!getTarget().source.empty())
    module->setAttr(net::kTargetAttr,
                    StringAttr::get(context, getTarget().source));
  if (!isFinal)
    return;

  module->removeAttr(net::kSamplesAttr);
  // The types now say the rest.
  DenseMap<Value, NodeConfig> before = shared->nodeConfigs;
  for (Value value : net::getNamedValues(getNetwork())) {
    NodeConfig kept = getConfig().node;
    if (auto own = before.find(value); own != before.end() &&
                                       next == Stage::Quantized &&
                                       getConfigAttr(getNetwork(), value))
      kept.leakyReluUsesTable = own->second.leakyReluUsesTable;
    setNodeConfig(value, kept);
  }
}

void QuantizeState::initialize(size_t numCalibrationInputs) {
  shared->numCalibrationInputs = numCalibrationInputs;
  shared->casts.clear();
}

QuantizeState QuantizeState::enterNetScope(Block &nested) const {
  QuantizeState child = *this;
  child.body = &nested;
  return child;
}

std::string QuantizeState::getScope() const {
  return net::getScope(getBody().getTerminator());
}

void QuantizeState::takeNetwork(QuantizeState &copy) {
  getNetwork().getBody().takeBody(copy.getNetwork().getBody());
  shared->config = copy.shared->config;
  shared->nodeConfigs = std::move(copy.shared->nodeConfigs);
  shared->statistics = std::move(copy.shared->statistics);
  shared->reference = std::move(copy.shared->reference);
}

bool QuantizeState::isResult(Value value) const {
  return llvm::is_contained(
      llvm::map_range(getNetwork().front().getTerminator()->getOperands(),
                      net::getOrigin),
      value);
}

Expected<Target> QuantizeState::findTarget(const QuantConfig &next) const {
  // The file may be gone, or changed, by the time that a later pass runs.
  auto text = getModule()->getAttrOfType<StringAttr>(net::kTargetAttr);
  if (text && !next.isExplicit("target"))
    return Target::parse(text, Target::isFile(next.target)
                                   ? next.target
                                   : next.target + ".yaml");
  return inContext(next.locate("target"), Target::load(next.target));
}

Error QuantizeState::setConfig(QuantConfig next) {
  QO_ASSIGN(Target target, findTarget(next));
  QO_TRY(fitToTarget(next, target, *getModule().getContext()));
  if (target.source.empty())
    next.target = target.name;
  // What this process has resolved counts as recorded, as it would in the next.
  next.origins.erase("target");
  next.origins.erase("activations.mode");
  shared->target = std::move(target);
  shared->config = std::move(next);
  // The module may reach the next process through a pipe, or another folder.
  shared->config.data = getSamplesPath();
  return loadNodeConfigs();
}

const NodeConfig &QuantizeState::getNodeConfig(Value value) const {
  auto found = shared->nodeConfigs.find(value);
  return found == shared->nodeConfigs.end() ? getConfig().node : found->second;
}

void QuantizeState::setNodeConfig(Value value, const NodeConfig &node) {
  Attribute difference;
  if (node == getConfig().node) {
    shared->nodeConfigs.erase(value);
  } else {
    shared->nodeConfigs[value] = node;
    difference =
        net::toAttr(value.getContext(), getDifference(node, getConfig().node));
  }
  setConfigAttr(getNetwork(), value, difference);
}

std::string QuantizeState::getSamplesPath() const {
  auto samples = getModule()->getAttrOfType<StringAttr>(net::kSamplesAttr);
  if (!getConfig().data.empty() || !samples)
    return getConfig().data;
  auto file = getModule()->getLoc()->findInstanceOf<FileLineColLoc>();
  return resolveBeside(file ? file.getFilename().getValue() : "", samples);
}

void QuantizeState::setPlacement(Operation *node, Placement placement) {
  shared->placements[node] = placement;
  node->removeAttr(net::kFloatReasonAttr);
}

void QuantizeState::keepInFloat(Operation *node, const Twine &reason) {
  auto text = StringAttr::get(node->getContext(), reason);
  node->setAttr(net::kFloatReasonAttr, text);
  shared->floatNodes[node] = text.getValue();
}

void QuantizeState::clearPlacements() {
  shared->placements.clear();
  shared->floatNodes.clear();
  shared->tableChains.clear();
}

const TensorStatistics *QuantizeState::findStatistics(Value value) const {
  return shared->statistics.find(net::getTensorName(net::getOrigin(value)));
}

void QuantizeState::insertObservers() {
  auto observed = llvm::filter_to_vector(
      net::getNamedValues(getNetwork()), [&](Value value) {
        return net::isF32Tensor(value) && findStatistics(value);
      });
  std::vector<Tensor> serialized(observed.size());
  forEachInParallel(
      observed.size(), getNumThreads(*this), [&](size_t index, unsigned) {
        serialized[index] = Tensor::vectorOf(llvm::arrayRefFromStringRef(
            findStatistics(observed[index])->serialize()));
      });

  OpBuilder builder(getModule().getContext());
  for (auto [value, bytes] : llvm::zip_equal(observed, serialized)) {
    const TensorStatistics *tensor = findStatistics(value);
    builder.setInsertionPointAfterValue(value);
    // Behind the observers of the values before it.
    while (isa<net::ObserveOp>(*builder.getInsertionPoint()))
      builder.setInsertionPointAfter(&*builder.getInsertionPoint());
    Range range =
        tensor->getRange().isEmpty() ? Range{0, 0} : tensor->getRange();
    auto observe = net::ObserveOp::create(
        builder, value.getLoc(), value.getType(), value,
        net::toAttr(builder.getContext(), Clamp{range.min, range.max}),
        net::makeElementsAttr(builder.getContext(), bytes,
                              net::getTensorName(value) + ".statistics"));
    value.replaceAllUsesExcept(observe, observe);
  }
}

void QuantizeState::removeObservers() {
  for (net::ObserveOp observe : getObservers(getNetwork())) {
    observe.replaceAllUsesWith(observe.getInput());
    observe.erase();
  }
}

Value QuantizeState::castTo(Value value, Type elementType, OpBuilder &builder) {
  RankedTensorType from = net::getTensorType(value);
  if (from.getElementType() == elementType)
    return value;
  Value &cast = shared->casts[{value, elementType}];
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
