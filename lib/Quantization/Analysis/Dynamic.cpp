//===- Dynamic.cpp - Where scales from each run would help ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Dynamic.h"

#include "Analysis/Obstacles.h"
#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"

using namespace mlir;
using namespace quantopt;

bool quantopt::mayBecomeDynamic(Operation *node, const QuantizeState &state) {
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
