//===- Equalize.cpp - Evening out the ranges of channels ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ChannelClasses.h"
#include "Phases.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Traversal.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Whether the configuration lets `node` see rescaled channels.
static bool allowsRescaling(Operation *node, const QuantizeState &state) {
  const NodeConfig &config = state.getNodeConfig(node->getResult(0));
  if (!config.crossLayer || config.staysFloat || config.outputInt32 ||
      !config.backend.empty() || !getBackend(node).empty())
    return false;
  // One scale for all weights could not absorb the factors.
  return !isa<WeightedOpInterface>(node) ||
         (state.getPlacement(node).kind == Placement::Kind::Quantized &&
          config.weights.level == QuantScheme::Level::Channel);
}

static void pinByConfig(ChannelClasses &classes, QuantizeState &state) {
  for (Value value : getNamedValues(state.getNetwork())) {
    const TensorStatistics *statistics = state.findStatistics(value);
    if (!statistics || statistics->getLayout() !=
                           ChannelLayout{classes.getAxis(value),
                                         classes.getClasses(value).size(),
                                         /*hasHistograms=*/true})
      classes.pin(value);
    Operation *node = value.getDefiningOp();
    if (!node || allowsRescaling(node, state))
      continue;
    classes.pin(value);
    for (Value operand : node->getOperands())
      classes.pin(operand);
  }
}

/// The factors on the channels of one tensor. Empty if they are all 1.
using Factors = std::vector<float>;

static void rescaleWeights(WeightedOpInterface op, const Factors &input,
                           const Factors &output, OpBuilder &builder) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  if (!filters || (input.empty() && output.empty()))
    return;
  Tensor weights = getConstant(op.getWeights()).clone();
  filters->forEachFilter(
      weights.getData<float>(),
      [&](int64_t from, int64_t to, MutableArrayRef<float> taps) {
        float factor = (output.empty() ? 1 : output[to]) /
                       (input.empty() ? 1 : input[from]);
        for (float &tap : taps)
          tap *= factor;
      });
  op->setOperand(1, createConstant(builder, op.getLoc(), weights,
                                   getNodeName(op) + ".equalized_weights"));
  if (!op.getBias() || output.empty())
    return;
  Tensor bias = getConstant(op.getBias()).clone();
  for (auto [value, factor] : llvm::zip_equal(bias.getValues<float>(), output))
    value *= factor;
  op->setOperand(2, createConstant(builder, op.getLoc(), bias,
                                   getNodeName(op) + ".equalized_bias"));
}

void quantopt::equalizeChannels(QuantizeState &state) {
  ChannelClasses classes(state.getNetwork());
  pinByConfig(classes, state);
  std::vector<float> byClass = chooseChannelFactors(classes, state);

  auto getFactors = [&](Value value) {
    Factors factors;
    for (unsigned channelClass : classes.getClasses(value))
      factors.push_back(byClass[channelClass]);
    return llvm::count(factors, 1.0F) == std::ssize(factors) ? Factors()
                                                             : factors;
  };
  cantFail(tryEachNode(
      state.getBody(), [&](Operation *node, RewriterBase &rewriter) {
        if (!isa<NodeOpInterface>(node))
          return Error::success();
        Factors factors = getFactors(node->getResult(0));
        if (!factors.empty()) {
          TensorStatistics &statistics =
              state.getStatistics()
                  .getLayers()
                  .find(getTensorName(node->getResult(0)))
                  ->second;
          statistics = statistics.rescale(factors);
        }
        if (auto weighted = dyn_cast<WeightedOpInterface>(node))
          rescaleWeights(weighted, getFactors(weighted.getInput()), factors,
                         rewriter);
        return Error::success();
      }));
}
