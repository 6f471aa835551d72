//===- Configuration.cpp - The configuration of a module ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State/Configuration.h"

#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/JsonAttr.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Support/FileLedger.h"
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

Error Configuration::load(func::FuncOp loaded) {
  network = loaded;
  module = network->getParentOp();
  QuantConfig recorded;
  if (Attribute keys = module->getAttr(kConfigAttr)) {
    QO_ASSIGN(ConfigLevel level,
              parseConfig(formatJson(toJson(keys)), kRecordedOrigin));
    QO_TRY(recorded.apply(level));
    QO_TRY(checkNodeConfig(recorded.node,
                           [](StringRef) { return kRecordedOrigin.str(); }));
  }
  return set(std::move(recorded));
}

Error Configuration::loadNodes() {
  nodes.clear();
  for (Value value : getNamedValues(network)) {
    if (Attribute difference = getConfigAttr(network, value)) {
      QO_ASSIGN(nodes[value],
                inContext("node '" + getTensorName(value) + "'",
                          addDifference(config.node, toJson(difference))));
    }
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

void Configuration::record() { record(/*withSampleKeys=*/true); }

void Configuration::recordFinal(bool isLowered) {
  config.target = target.name;
  record(/*withSampleKeys=*/false);
  module->removeAttr(kSamplesAttr);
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
  // The file may be gone, or changed, by the time that a later pass runs.
  auto text = module->getAttrOfType<StringAttr>(kTargetAttr);
  if (text && !next.isExplicit("target"))
    return Target::parse(text, Target::isFile(next.target)
                                   ? next.target
                                   : next.target + ".yaml");
  return inContext(next.locate("target"), Target::load(next.target));
}

/// Before any of them is written.
static Error claimFiles(const QuantConfig &config) {
  if (Target::isFile(config.target))
    QO_TRY(claimFile(config.target, "the target"));
  QO_TRY(claimFile(config.data, "the samples"));
  QO_TRY(claimFile(config.goal.labels, "the labels"));
  for (const std::string &path : config.loadPaths)
    QO_TRY(claimFile(path, "the statistics"));
  QO_TRY(
      claimFile(config.savePath, "the statistics", "'statistics.save_path'"));
  return claimFile(config.goal.savePath, "the configuration",
                   "'goal.save_path'");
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
  // The module may reach the next process through a pipe, or another folder.
  config.data = getSamplesPath();
  QO_TRY(claimFiles(config));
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
  setConfigAttr(network, value, difference);
}

std::string Configuration::getSamplesPath() const {
  auto samples = module->getAttrOfType<StringAttr>(kSamplesAttr);
  if (!config.data.empty() || !samples)
    return config.data;
  auto file = module->getLoc()->findInstanceOf<FileLineColLoc>();
  return resolveBeside(file ? file.getFilename().getValue() : "", samples);
}
