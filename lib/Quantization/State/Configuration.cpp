//===- Configuration.cpp - The configuration of a module ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State/Configuration.h"
#include "llvm/Support/FileSystem.h"

#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/JsonAttr.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Json.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Attribute getConfigAttr(func::FuncOp network, Value value) {
  if (Operation *node = value.getDefiningOp())
    return node->getAttr(kConfigAttr);
  auto input = cast<BlockArgument>(value);
  return input.getOwner() == &network.front()
             ? network.getArgAttr(input.getArgNumber(), kConfigAttr)
             : nullptr;
}

/// A null attribute removes the one that is there.
static void setConfigAttr(func::FuncOp network, Value value, Attribute attr) {
  if (attr == getConfigAttr(network, value))
    return;
  auto input = dyn_cast<BlockArgument>(value);
  if (input && attr)
    network.setArgAttr(input.getArgNumber(), kConfigAttr, attr);
  else if (input)
    network.removeArgAttr(input.getArgNumber(), kConfigAttr);
  else if (attr)
    value.getDefiningOp()->setAttr(kConfigAttr, attr);
  else
    value.getDefiningOp()->removeAttr(kConfigAttr);
}

static PrecisionAttr getPrecision(Value value) {
  Operation *node = value.getDefiningOp();
  return node ? dyn_cast_or_null<PrecisionAttr>(
                    node->getDiscardableAttr(kPrecisionAttr))
              : nullptr;
}

Error Configuration::load(func::FuncOp loaded) {
  network = loaded;
  module = network->getParentOp();
  // The files that belong to a model are looked for beside its location.
  if (auto source = module->getAttrOfType<StringAttr>(kSourceAttr))
    network->setLoc(FileLineColLoc::get(source, 0, 0));
  QuantConfig recorded;
  if (Attribute keys = module->getAttr(kConfigAttr)) {
    QO_ASSIGN(ConfigLevel level,
              parseConfig(formatJson(toJson(keys)), kRecordedOrigin));
    QO_TRY(recorded.apply(level));
    QO_TRY(checkNodeConfig(recorded.node,
                           [](StringRef) { return kRecordedOrigin.str(); }));
  }
  // A path is relative to the folder that it was typed in. If the file is not
  // there, it may have moved together with the module.
  for (const KeyFile &file : listFiles(recorded))
    if (std::string moved = joinBeside(getSourceFile(module), *file.path);
        !file.isOutput && !llvm::sys::fs::exists(*file.path) &&
        llvm::sys::fs::exists(moved))
      *file.path = moved;
  QO_TRY(set(std::move(recorded)));
  return claimFiles(config);
}

/// Returns what the user's keys say of `value`.
Expected<NodeConfig> Configuration::readNode(Value value) const {
  Attribute difference = getConfigAttr(network, value);
  if (!difference)
    return config.node;
  return inContext("node '" + getTensorName(value) + "'",
                   addDifference(config.node, toJson(difference)));
}

Error Configuration::loadNodes() {
  nodes.clear();
  for (Value value : getNamedValues(network)) {
    PrecisionAttr precision = getPrecision(value);
    if (!precision && !getConfigAttr(network, value))
      continue;
    QO_ASSIGN(NodeConfig own, readNode(value));
    NodeConfig &node = nodes[value] = applyPrecision(precision, own, target);
    QO_TRY(checkNodeConfig(node, [&](StringRef) {
      return "node '" + getTensorName(value) + "': " + kPrecisionAttr.str();
    }));
  }
  return Error::success();
}

void Configuration::record(bool withSampleKeys) {
  MLIRContext *context = module->getContext();
  module->setAttr(kConfigAttr, toAttr(context, config.toJson(withSampleKeys)));
  module->removeAttr(kTargetAttr);
  if (!target.source.empty())
    module->setAttr(kTargetAttr, StringAttr::get(context, target.source));
}

void Configuration::recordFinal(bool isLowered) {
  config.target = target.name;
  record(/*withSampleKeys=*/false);
  module->removeAttr(kSamplesAttr);
  if (module->removeAttr(kSourceAttr))
    network->setLoc(module->getLoc());
  writePrecisions({}, network);
  for (Value value : getNamedValues(network)) {
    NodeConfig kept = config.node;
    if (const NodeConfig *own = findOverrides(value);
        own && !isLowered && getConfigAttr(network, value))
      kept.leakyReluUsesTable = own->leakyReluUsesTable;
    setNode(value, kept);
  }
}

void Configuration::take(Configuration &copy) {
  config = copy.config;
  // The copy has read the same keys.
  cantFail(loadNodes());
}

Expected<Target> Configuration::findTarget(const QuantConfig &next) const {
  if (module->hasAttr(kTargetAttr) && !next.isExplicit("target"))
    return findRecordedTarget(module, next.target);
  return inContext(next.locate("target"), Target::load(next.target));
}

Error Configuration::set(QuantConfig next) {
  QO_ASSIGN(Target found, findTarget(next));
  QO_TRY(fitToTarget(next, found, *module->getContext()));
  if (found.source.empty())
    next.target = found.name;
  // What this process has resolved counts as recorded, as it would in the next.
  next.origins.erase("target");
  next.origins.erase("activations.mode");
  target = std::move(found);
  config = std::move(next);
  // The module may reach the next process through a pipe.
  config.data = getSamplesPath();
  return loadNodes();
}

const NodeConfig *Configuration::findOverrides(Value value) const {
  auto found = nodes.find(value);
  return found == nodes.end() ? nullptr : &found->second;
}

void Configuration::setNode(Value value, const NodeConfig &node) {
  Attribute difference;
  if (node == config.node) {
    nodes.erase(value);
  } else {
    nodes[value] = node;
    difference = toAttr(value.getContext(), getDifference(node, config.node));
  }
  if (PrecisionAttr precision = getPrecision(value))
    nodes[value] = applyPrecision(precision, node, target);
  setConfigAttr(network, value, difference);
}

QuantConfig Configuration::spellOut(QuantConfig keys,
                                    const Precisions &precisions) const {
  keys.goal = {.speed = false};
  keys.wideShare = 0;
  keys.repairs = false;
  for (Value value : getNamedValues(network)) {
    auto found = precisions.empty() ? precisions.end()
                                    : precisions.find(getTensorName(value));
    if (found == precisions.end())
      continue;
    // The entry replaces any override of the user's for this name, and takes
    // precedence over patterns.
    keys.layerOverrides.erase(found->first);
    keys.customConfigs[found->first] = {
        "", toSettings(found->second, cantFail(readNode(value)), config.node,
                       target)};
  }
  return keys;
}

std::string Configuration::getSamplesPath() const {
  auto samples = module->getAttrOfType<StringAttr>(kSamplesAttr);
  if (!config.data.empty() || !samples)
    return config.data;
  return joinBeside(getSourceFile(module), samples);
}
