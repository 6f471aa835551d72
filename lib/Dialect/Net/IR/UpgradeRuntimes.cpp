//===- UpgradeRuntimes.cpp - What version 2 stored for a runtime ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "UpgradeRuntimes.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static void removeFence(MaxOp op) {
  Value lowest = op.getRhs();
  if (!getNodeName(op).contains(".fence") ||
      op.getLhs().getType() != op.getType() ||
      getSplat(lowest) != std::numeric_limits<float>::lowest())
    return;
  op.replaceAllUsesWith(op.getLhs());
  op.erase();
  if (lowest.use_empty())
    lowest.getDefiningOp()->erase();
}

/// In version 2, the presets for language models implied the key
/// `statistics.layers_only`. Without that key, another scheme would trust
/// statistics that lack most tensors.
static void addImpliedKey(NamedAttrList &record) {
  auto stage = dyn_cast_or_null<StringAttr>(record.get(kStageAttr));
  NamedAttrList config(
      dyn_cast_or_null<DictionaryAttr>(record.get(kConfigAttr)));
  auto preset = dyn_cast_or_null<StringAttr>(config.get("preset"));
  if (!stage || (stage != "configured" && stage != "calibrated") || !preset ||
      !preset.getValue().starts_with("llm_"))
    return;
  MLIRContext *context = stage.getContext();
  NamedAttrList statistics(
      dyn_cast_or_null<DictionaryAttr>(config.get("statistics")));
  statistics.set("layers_only", BoolAttr::get(context, true));
  config.set("statistics", statistics.getDictionary(context));
  record.set(kConfigAttr, config.getDictionary(context));
}

void net::upgradeRuntimes(ModuleOp module) {
  auto version = module->getAttrOfType<IntegerAttr>(kVersionAttr);
  bool isOld = version && version.getValue().slt(3);
  auto upgradeRecord = [&](NamedAttrList record) {
    record.erase(kExpandWeightsAttr);
    record.erase(kSingleNodesAttr);
    if (isOld)
      addImpliedKey(record);
    return record.getDictionary(module.getContext());
  };
  module->setAttrs(upgradeRecord(module->getAttrDictionary()));
  for (auto network : module.getOps<func::FuncOp>())
    if (auto parked = network->getAttrOfType<DictionaryAttr>(kParkedAttr))
      network->setAttr(kParkedAttr, upgradeRecord(parked));
  if (isOld)
    module.walk(removeFence);
}
