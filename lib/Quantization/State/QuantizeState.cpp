//===- QuantizeState.cpp - What the passes share --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Dialect/Net/IR/PlanAttrs.h"
#include "quantopt/Dialect/Net/IR/Upgrade.h"

#include "State/Graft.h"
#include "State/Observers.h"
#include "State/Parts.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;

static constexpr StringRef kStageNames[] = {"float", "configured", "calibrated",
                                            "quantized", "integer"};

QuantizeState::QuantizeState(Operation *module)
    : parts(std::make_shared<Parts>()) {
  parts->subject = {cast<ModuleOp>(module)};
}

//===----------------------------------------------------------------------===//
// The subject
//===----------------------------------------------------------------------===//

static Error checkNotTosa(func::FuncOp network) {
  if (net::usesDialect(network, "tosa") && !net::usesDialect(network, "net"))
    return makeError(
        "the network is in TOSA; if it is in float, run --convert-tosa-to-net "
        "first, with the same 'entry' if there is one, and else start from its "
        "float form");
  return Error::success();
}

Error QuantizeState::load() {
  Subject &subject = parts->subject;
  if (subject.network)
    return Error::success();
  QO_TRY(net::upgradeModule(subject.root));
  QO_ASSIGN(func::FuncOp network, net::findNetwork(subject.root));
  QO_TRY(checkNotTosa(network));
  subject.network = network;
  subject.module = network->getParentOfType<ModuleOp>();
  QO_TRY(parts->configuration.load(network));
  QO_ASSIGN(bool isObserved, readObservers(*this));
  auto name = subject.module->getAttrOfType<StringAttr>(net::kStageAttr);
  if (!name) {
    subject.stage = isObserved ? Stage::Calibrated : Stage::Float;
    return Error::success();
  }
  const auto *found = llvm::find(kStageNames, name.getValue());
  if (found == std::end(kStageNames))
    return makeError("'{0}' cannot be '{1}'", net::kStageAttr, name.getValue());
  subject.stage = static_cast<Stage>(found - kStageNames);
  return Error::success();
}

Error QuantizeState::loadEntry(StringRef name) {
  Subject &subject = parts->subject;
  QO_TRY(net::selectEntry(subject.root, name));
  if (!name.empty() && subject.network) {
    QO_ASSIGN(func::FuncOp chosen, net::findNetwork(subject.root));
    if (chosen != subject.network)
      *this = QuantizeState(subject.root);
  }
  return load();
}

ModuleOp QuantizeState::getModule() const { return parts->subject.module; }

func::FuncOp QuantizeState::getNetwork() const {
  return parts->subject.network;
}

QuantizeState::Stage QuantizeState::getStage() const {
  return parts->subject.stage;
}

void QuantizeState::setStage(Stage next) {
  parts->subject.stage = next;
  ModuleOp module = getModule();
  net::stampVersion(module);
  net::pinEntry(getNetwork());
  module->setAttr(net::kStageAttr,
                  StringAttr::get(module.getContext(),
                                  kStageNames[static_cast<size_t>(next)]));
  // From here on, only the float reference needs the size of the source's
  // weights.
  if (next >= Stage::Quantized)
    getNetwork()->removeAttr(net::kSourceBytesAttr);
  if (next < Stage::Quantized)
    parts->configuration.record();
  else
    parts->configuration.recordFinal(next == Stage::Integer);
}

OwningOpRef<func::FuncOp> &QuantizeState::getReference() {
  return parts->subject.reference;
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
  graft(getNetwork().front(), copy.getNetwork().front());
  parts->configuration.take(copy.parts->configuration);
  getStatistics() = std::move(copy.getStatistics());
  getReference() = std::move(copy.getReference());
  parts->subject.check = copy.parts->subject.check;
}

bool QuantizeState::isResult(Value value) const {
  Operation *end = getNetwork().front().getTerminator();
  if (llvm::is_contained(value.getUsers(), end))
    return !net::getPassedValue(value);
  // A network may have thousands of results, and few values are passed on.
  return llvm::any_of(value.getUsers(),
                      [](Operation *user) {
                        return isa<net::NestingOpInterface>(user) ||
                               user->hasTrait<OpTrait::IsTerminator>();
                      }) &&
         llvm::is_contained(llvm::map_range(end->getOperands(), net::getOrigin),
                            value);
}

//===----------------------------------------------------------------------===//
// The configuration
//===----------------------------------------------------------------------===//

const QuantConfig &QuantizeState::getConfig() const {
  return parts->configuration.get();
}

const Target &QuantizeState::getTarget() const {
  return parts->configuration.getTarget();
}

Error QuantizeState::setConfig(QuantConfig next) {
  return parts->configuration.set(std::move(next));
}

const NodeConfig &QuantizeState::getNodeConfig(Value value) const {
  const NodeConfig *own = parts->configuration.findOverrides(value);
  return own ? *own : getConfig().node;
}

bool QuantizeState::hasOverrides(Value value) const {
  return parts->configuration.findOverrides(value) != nullptr;
}

void QuantizeState::setNodeConfig(Value value, const NodeConfig &node) {
  parts->configuration.setNode(value, node);
}

std::string QuantizeState::getSamplesPath() const {
  return parts->configuration.getSamplesPath();
}

//===----------------------------------------------------------------------===//
// The evidence
//===----------------------------------------------------------------------===//

SampleSourcePtr &QuantizeState::getGivenSamples() {
  return parts->evidence.samples;
}

DynamicRangeCalibrator &QuantizeState::getStatistics() {
  return parts->evidence.statistics;
}

bool &QuantizeState::hasImportedStatistics() const {
  return parts->evidence.areStatisticsImported;
}

const TensorStatistics *QuantizeState::findStatistics(Value value) const {
  return parts->evidence.statistics.find(
      net::getTensorName(net::getOrigin(value)));
}

//===----------------------------------------------------------------------===//
// The plan
//===----------------------------------------------------------------------===//

Placement QuantizeState::getPlacement(Operation *node) const {
  auto attr = node ? dyn_cast_or_null<net::PlacementAttr>(
                         node->getDiscardableAttr(net::kPlacementAttr))
                   : nullptr;
  if (!attr)
    return {};
  return {attr.getKind(), attr.getQuantizedResult(), attr.getIndex()};
}

void QuantizeState::setPlacement(Operation *node, Placement placement) {
  node->setDiscardableAttr(
      net::kPlacementAttr,
      net::PlacementAttr::get(node->getContext(), placement.kind,
                              placement.hasQuantizedResult, placement.index));
  node->removeDiscardableAttr(net::kFloatReasonAttr);
}

void QuantizeState::keepInFloat(Operation *node, const Twine &reason) {
  node->setAttr(net::kFloatReasonAttr,
                StringAttr::get(node->getContext(), reason));
}

void QuantizeState::clearPlan() {
  getModule()->removeAttr(net::kScaleGroupsAttr);
  getNetwork().walk([](Operation *op) {
    if (op->getDiscardableAttr(net::kPlacementAttr)) {
      op->removeDiscardableAttr(net::kPlacementAttr);
      op->removeDiscardableAttr(net::kSharedTableAttr);
    }
  });
}

std::vector<TableChain> &QuantizeState::getTableChains() {
  return parts->scratch.tableChains;
}

ScaleGroups &QuantizeState::getScaleGroups() {
  return parts->scratch.scaleGroups;
}

Value QuantizeState::castTo(Value value, Type elementType, OpBuilder &builder) {
  RankedTensorType from = net::getTensorType(value);
  if (from.getElementType() == elementType)
    return value;
  Value &cast = parts->scratch.casts[{value, elementType}];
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
