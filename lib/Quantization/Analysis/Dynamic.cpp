//===- Dynamic.cpp - Where scales from each run would help ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Dynamic.h"

#include "Analysis/Matrices.h"
#include "Analysis/Obstacles.h"
#include "Analysis/Roles.h"
#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "llvm/ADT/SetVector.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;

/// Whether an input has a dynamic first axis, or an axis with "batch" in its
/// name.
static bool hasOpenBatch(func::FuncOp network) {
  for (BlockArgument input : network.getArguments()) {
    ShapeRef shape = net::getTensorType(input).getShape();
    if (shape.size() > 1 && isDynamic(shape.front()))
      return true;
    if (auto names = network.getArgAttrOfType<ArrayAttr>(input.getArgNumber(),
                                                         net::kDimsAttr))
      for (Attribute each : names)
        if (auto name = dyn_cast<StringAttr>(each);
            name && name.getValue().contains_insensitive("batch"))
          return true;
  }
  return false;
}

/// Whether no row of an embedding table peaks far above the median row.
static bool hasEvenRows(Operation *embedding) {
  constexpr float kMaxRatio = 4;
  Matrix table(embedding);
  std::vector<float> peaks(table.rows);
  for (auto [row, peak] : llvm::enumerate(peaks)) {
    Tensor values = table.readRows(static_cast<int64_t>(row), 1);
    for (float value : values.getValues<float>())
      peak = std::max(peak, std::abs(value));
  }
  llvm::sort(peaks);
  return peaks.back() <= kMaxRatio * peaks[peaks.size() / 2];
}

bool quantopt::mixesBatch(Operation *layer, const QuantizeState &state) {
  if (!hasOpenBatch(state.getNetwork()))
    return false;
  llvm::SetVector<Value> sources;
  sources.insert(net::getOrigin(layer->getOperand(0)));
  for (size_t next = 0; next < sources.size(); ++next) {
    Value value = sources[next];
    Operation *op = value.getDefiningOp();
    if (getElementTypeOrSelf(value).isInteger(1) || net::isConstant(value))
      continue;
    if (!op || (isEmbedding(op) && !hasEvenRows(op)))
      return true;
    // These ops bound each row. A fused op that ends in a normalization is
    // known by its scale and offset.
    if (isa<net::LayerNormOp, net::RecurrentOp, net::SoftmaxOp>(op) ||
        (value == op->getResult(0) && !findAffineOperands(op).empty()))
      continue;
    // Wide integers are indices, shapes or masks. Narrow ones may be pixels or
    // sound, so the search follows them.
    for (Value operand : op->getOperands())
      if (Type type = getElementTypeOrSelf(operand);
          !type.isInteger(32) && !type.isInteger(64))
        sources.insert(net::getOrigin(operand));
  }
  return false;
}

bool quantopt::takesDynamic(Operation *node, const QuantizeState &state) {
  NodeConfig config = state.getNodeConfig(node->getResult(0));
  if (!isa<net::MatMulOp>(node) || config.keepsFloatTensors() ||
      config.output || !findDynamicObstacle(node, state).empty())
    return false;
  config.isDynamic = true;
  return !errorToBool(checkNodeConfig(config, [](StringRef) { return ""; }));
}

double quantopt::estimateDynamicNoise(Operation *node,
                                      const QuantizeState &state) {
  const TensorStatistics *input = state.findStatistics(node->getOperand(0));
  if (!input || !input->getLayout().hasHistograms ||
      !(input->getRange().getMagnitude() > 0))
    return 1;
  double usualPeak = 0;
  for (size_t channel : llvm::seq(input->getChannels().size()))
    usualPeak = std::max<double>(usualPeak, input->getMeanPeak(channel));
  return std::min(std::pow(usualPeak / input->getRange().getMagnitude(), 2),
                  1.0);
}

bool quantopt::mayGainByDynamic(Operation *node, const QuantizeState &state) {
  const TensorStatistics *input = state.findStatistics(node->getOperand(0));
  return input && (holdsTokens(node->getOperand(0), *input) ||
                   estimateDynamicNoise(node, state) < 0.25);
}
