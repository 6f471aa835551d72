//===- Precision.cpp - What the planner gives a node ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "State/Precision.h"

#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Precisions quantopt::readPrecisions(func::FuncOp network) {
  Precisions precisions;
  for (Operation *op : getAllOps(network.front()))
    if (auto precision = op->getAttrOfType<PrecisionAttr>(kPrecisionAttr))
      precisions[getResultName(op)] = precision;
  return precisions;
}

void quantopt::writePrecisions(const Precisions &precisions,
                               func::FuncOp network) {
  for (Operation *op : getAllOps(network.front())) {
    op->removeDiscardableAttr(kPrecisionAttr);
    if (precisions.empty() || !isNode(op) || op->getNumResults() == 0 ||
        isa<NestingOpInterface>(op))
      continue;
    if (auto found = precisions.find(getResultName(op));
        found != precisions.end())
      op->setDiscardableAttr(kPrecisionAttr, found->second);
  }
}

NodeConfig quantopt::applyPrecision(PrecisionAttr precision, NodeConfig node,
                                    const Target &target) {
  if (!precision)
    return node;
  if (precision.getKind() == PlacementKind::Float) {
    node.isSensitive = true;
    return node;
  }
  if (unsigned bits = precision.getWeightBits()) {
    // Blocks of 8 bits have no use for the zero points that 4 bits need.
    if (node.hasDynamicBlocks() && bits >= 8 && node.weights.bits < 8)
      node.weights.mode = QuantScheme::Mode::Symmetric;
    node.weights.bits = bits;
  }
  if (StringAttr format = precision.getFormat())
    node.weights.format = parseBlockType(format);
  if (unsigned size = precision.getBlockSize()) {
    node.weights.level = QuantScheme::Level::Block;
    node.weights.blockSize = size;
  }
  if (unsigned bits = precision.getActivationBits()) {
    node.activations.bits = bits;
    dropZeroPointIfLacking(target, node);
  }
  node.isDynamic = precision.getKind() == PlacementKind::Dynamic;
  node.weightOnly = precision.getKind() == PlacementKind::WeightOnly;
  return node;
}

std::vector<Setting> quantopt::toSettings(PrecisionAttr precision,
                                          const NodeConfig &own,
                                          const NodeConfig &model,
                                          const Target &target) {
  NodeConfig planned = applyPrecision(precision, own, target);
  // The mode stays out of the override, since configuring drops a zero point
  // that the target lacks anyway.
  planned.activations.mode = own.activations.mode;
  std::map<std::string, std::string> values;
  for (const NodeConfig *base : {&own, &model}) {
    llvm::json::Value difference = getDifference(planned, *base);
    for (const auto &[key, value] : *difference.getAsObject())
      values[key == "weights.bits"       ? "weight_bits"
             : key == "activations.bits" ? "activation_bits"
                                         : key.str()] =
          value.getAsString() ? value.getAsString()->str()
                              : llvm::formatv("{0}", value).str();
  }
  // The width is always spelled out, since an embedding table gets under 8 bits
  // only if its own override says so.
  if (StringAttr format = precision.getFormat())
    values["weights.format"] = format.str();
  else if (precision.getWeightBits() != 0)
    values["weight_bits"] = std::to_string(precision.getWeightBits());
  std::vector<Setting> settings;
  for (const auto &[key, value] : values)
    settings.push_back({key, {value}});
  return settings;
}
