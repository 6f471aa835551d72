//===- EqualizeChannels.cpp - Moves channel factors into weights ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/ChannelClasses.h"
#include "Analysis/Costs.h"
#include "Analysis/Describing.h"
#include "Analysis/FewRows.h"
#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "State/Threads.h"
#include "Transforms/ChannelFactors.h"
#include "Transforms/Transforms.h"
#include "Weights/Weights.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Support/Memory.h"
#include "quantopt/Support/Parallel.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Kind = Placement::Kind;

/// The factors on the channels of one tensor. Empty if they are all 1.
using Factors = std::vector<float>;

static float getFactor(const Factors &factors, size_t channel) {
  return factors.empty() ? 1 : factors[channel];
}

/// Whether the configuration lets `node` see rescaled channels.
static bool allowsRescaling(Operation *node, const QuantizeState &state) {
  const NodeConfig &config = state.getNodeConfig(node->getResult(0));
  if (!config.crossLayer || config.staysFloat || config.outputInt32 ||
      !config.backend.empty() || !getBackend(node).empty())
    return false;
  auto op = dyn_cast<WeightedOpInterface>(node);
  if (!op || (config.isSensitive && isF32Tensor(op.getWeights())))
    return true;
  // At 8 bits, blocks have nothing to gain.
  if (config.hasDynamicBlocks())
    return state.getConfig().node.weights.bits < 8 &&
           getsPackedBlocks(node, state);
  // One scale for several channels could not absorb their factors.
  return state.getPlacement(node).kind != Kind::Float &&
         config.weights.level == QuantScheme::Level::Channel &&
         !hasSharedScales(op, state);
}

namespace {
/// Where a factor cannot pass from integers to floats or back, a float
/// multiplication, an adapter, takes it off or puts it on.
class Equalizer {
public:
  explicit Equalizer(QuantizeState &state)
      : state(state), builder(state.getModule().getContext()) {
    for (const auto &group : groupBlockLayers(state))
      if (group.size() > 1)
        fixed.insert_range(group);
    fixed.insert_range(llvm::make_first_range(findStarvedNodes(state)));
  }

  void run() {
    if (!state.getTarget().isIntegerOnly) {
      addAdapters(&Equalizer::findBlockingReaders, ".restore");
      addAdapters(&Equalizer::findRoundingReaders, ".smooth");
    }
    ChannelClasses classes = classify();
    std::vector<float> byClass = chooseChannelFactors(classes, adapters, state);
    auto getFactors = [&](Value value) {
      Factors factors;
      for (unsigned channelClass : classes.getClasses(value))
        factors.push_back(byClass[channelClass]);
      return llvm::count(factors, 1.0F) == std::ssize(factors) ? Factors()
                                                               : factors;
    };
    SmallVector<Operation *> idle;
    std::vector<Change> changes;
    for (Operation *node : getAllOps(state.getBody())) {
      if (!isa<NodeOpInterface>(node) && findAffineOperands(node).empty())
        continue;
      Factors input = getFactors(node->getOperand(0));
      Factors output = getFactors(node->getResult(0));
      if (adapters.contains(node) && input == output)
        idle.push_back(node);
      else if (!input.empty() || !output.empty())
        changes.push_back({node, std::move(input), std::move(output)});
    }
    forEachInParallel(changes.size(), getNumWeightThreads(state),
                      [&](size_t index, unsigned) { rescale(changes[index]); });
    for (const Change &change : changes)
      apply(change, classes);
    for (Operation *adapter : idle) {
      state.setNodeConfig(adapter->getResult(0), state.getConfig().node);
      adapter->replaceAllUsesWith(adapter->getOperands().take_front());
      adapter->erase();
    }
  }

private:
  struct Change {
    Operation *node;
    Factors input, output;
    /// The rescaled ones, if the node has any.
    Tensor weights;
  };

  ChannelClasses classify() {
    ChannelClasses classes(state.getNetwork(), adapters);
    for (Value value : getNamedValues(state.getNetwork())) {
      const TensorStatistics *statistics = state.findStatistics(value);
      if (!statistics || statistics->getLayout() !=
                             ChannelLayout{classes.getAxis(value),
                                           classes.getClasses(value).size(),
                                           /*hasHistograms=*/true})
        classes.pin(value);
      Operation *node = value.getDefiningOp();
      if (isa_and_nonnull<WeightedOpInterface>(node) && statistics)
        pinClampedChannels(node, *statistics, classes);
      if (!node || (allowsRescaling(node, state) && !fixed.contains(node)))
        continue;
      classes.pin(value);
      for (Value operand : node->getOperands())
        classes.pin(operand);
    }
    return classes;
  }

  /// No channel outgrows its tensor's range, so rounding would clip it before a
  /// ReLU6 does. Only those that reach the top must keep their factor.
  void pinClampedChannels(Operation *node, const TensorStatistics &statistics,
                          ChannelClasses &classes) const {
    float top = net::getFusedClamp(node).max;
    for (auto [channelClass, channel] : llvm::zip(
             classes.getClasses(node->getResult(0)), statistics.getChannels()))
      if (std::isfinite(top) &&
          (channel.range.max >= top / 2 || !isRounded(node->getResult(0))))
        classes.pin(channelClass);
  }

  bool isRounded(Value value) const {
    return value.getDefiningOp() &&
           state.getPlacement(value.getDefiningOp()).hasQuantizedResult;
  }

  /// The float readers of a quantized value that would pin it.
  SmallVector<OpOperand *> findBlockingReaders(Value value,
                                               const ChannelClasses &classes) {
    SmallVector<OpOperand *> uses;
    if (!isRounded(value) || !allowsRescaling(value.getDefiningOp(), state))
      return uses;
    for (OpOperand &use : value.getUses()) {
      Operation *reader = use.getOwner();
      if (isa<func::ReturnOp>(reader)
              ? !state.getNodeConfig(value).output
              : isa<NodeOpInterface>(reader) &&
                    state.getPlacement(reader).kind == Kind::Float &&
                    !reader->hasTrait<ReadsShapeOnly>() &&
                    !classes.passesFactors(use) &&
                    allowsRescaling(reader, state))
        uses.push_back(&use);
    }
    return uses;
  }

  /// The quantized readers of a float value that is pinned.
  SmallVector<OpOperand *> findRoundingReaders(Value value,
                                               const ChannelClasses &classes) {
    SmallVector<OpOperand *> uses;
    if (isRounded(value) || classes.canRescale(value))
      return uses;
    for (OpOperand &use : value.getUses())
      if (llvm::is_contained({Kind::Quantized, Kind::Dynamic},
                             state.getPlacement(use.getOwner()).kind) &&
          !getsPackedBlocks(use.getOwner(), state) &&
          classes.passesFactors(use) && allowsRescaling(use.getOwner(), state))
        uses.push_back(&use);
    return uses;
  }

  void addAdapters(SmallVector<OpOperand *> (Equalizer::*findUses)(
                       Value, const ChannelClasses &),
                   StringRef suffix) {
    ChannelClasses classes = classify();
    for (Value value : getNamedValues(state.getNetwork())) {
      const TensorStatistics *statistics = state.findStatistics(value);
      // The few channels of an image are alike, and its pixels on a grid
      // already.
      size_t leastChannels = isa<BlockArgument>(value) ? 5 : 2;
      if (!statistics || !statistics->getLayout().hasHistograms ||
          statistics->getLayout().count < leastChannels || isGiven(value))
        continue;
      SmallVector<OpOperand *> uses = (this->*findUses)(value, classes);
      std::string name = getTensorName(value) + suffix.str();
      if (uses.empty() || state.getStatistics().find(name))
        continue;
      builder.setInsertionPointAfterValue(value);
      auto adapter = MulOp::create(builder, value.getLoc(), value.getType(),
                                   value, value, nullptr, nullptr);
      setNodeName(adapter, name.substr(getScope(adapter).size()));
      for (OpOperand *use : uses)
        use->set(adapter);
      adapter->setAttr(kAdapterAttr, builder.getUnitAttr());
      adapters.insert(adapter);
      state.setNodeConfig(adapter, NodeConfig(state.getNodeConfig(value)));
      if (!isRounded(value))
        cantFail(state.getStatistics().merge(name, *statistics));
    }
  }

  void scaleVector(OpOperand &operand, const Factors &factors,
                   StringRef suffix) {
    Tensor values = getConstant(operand.get()).clone();
    for (auto [value, factor] : llvm::zip(values.getValues<float>(), factors))
      value *= factor;
    operand.set(createConstant(builder, operand.get().getLoc(), values,
                               getNodeName(operand.getOwner()) + suffix));
  }

  /// The costly part of a change. It leaves the IR alone, so threads can share
  /// it.
  void rescale(Change &change) {
    if (!change.output.empty()) {
      TensorStatistics &statistics =
          state.getStatistics()
              .getLayers()
              .find(getTensorName(change.node->getResult(0)))
              ->second;
      statistics = statistics.rescale(change.output);
    }
    auto op = dyn_cast<WeightedOpInterface>(change.node);
    if (!op)
      return;
    change.weights = getConstant(op.getWeights()).clone();
    if (isLarge)
      markCold(getHeldElements(op.getWeights()).getBytes());
    op.getFilterLayout()->forEachFilter(
        change.weights.getData<float>(),
        [&](int64_t from, int64_t to, MutableArrayRef<float> taps) {
          float factor =
              getFactor(change.output, to) / getFactor(change.input, from);
          for (float &tap : taps)
            tap *= factor;
        });
    // Blocks round far more coarsely than the halves that the weights came in.
    if (isWidened(op.getWeights()) && getsPackedBlocks(op, state))
      change.weights = change.weights.convertTo(
          getHeldElements(op.getWeights()).getElementType());
    if (isLarge)
      if (std::shared_ptr<void> file = spillToFile(change.weights.getBytes()))
        change.weights = Tensor(change.weights.getDesc(), file);
  }

  void apply(const Change &change, const ChannelClasses &classes) {
    const auto &[node, input, output, weights] = change;
    Value result = node->getResult(0);
    if (!output.empty()) {
      auto [least, most] = std::ranges::minmax(output);
      logDecision("rescaled", result, "has its channels multiplied by {0}",
                  formatRange({least, most}));
    }
    builder.setInsertionPoint(node);
    if (adapters.contains(node)) {
      logDecision("adapters", result, "is added");
      Shape shape(getTensorType(result).getRank() - *classes.getAxis(result),
                  1);
      shape.front() = std::max(std::ssize(input), std::ssize(output));
      Tensor ratios({ElementType::F32, shape});
      for (auto [channel, ratio] : llvm::enumerate(ratios.getValues<float>()))
        ratio = getFactor(output, channel) / getFactor(input, channel);
      node->setOperand(1, createConstant(builder, node->getLoc(), ratios,
                                         getNodeName(node)));
    } else if (auto parameters = findAffineOperands(node);
               !parameters.empty()) {
      for (OpOperand *parameter : parameters)
        scaleVector(*parameter, output, ".equalized");
    } else if (auto op = dyn_cast<WeightedOpInterface>(node)) {
      Value rescaled = createConstant(builder, op.getLoc(), weights,
                                      getNodeName(op) + ".equalized_weights");
      rescaled.setType(op.getWeights().getType());
      op->setOperand(1, rescaled);
      if (op.getBias() && !output.empty())
        scaleVector(op->getOpOperand(2), output, ".equalized_bias");
    }
  }

  QuantizeState &state;
  OpBuilder builder;
  DenseSet<Operation *> adapters;
  /// The layers that must keep the weights of another, and the nodes that have
  /// seen too few rows to tell their channels apart.
  DenseSet<Operation *> fixed;
  /// Whether holding the weights twice could exhaust the memory.
  bool isLarge =
      countBytes(state.getNetwork()) >
      (1 << 28) * (state.getConfig().node.hasDynamicBlocks() ? 1 : 4);
};
} // namespace

Error quantopt::equalizeChannels(QuantizeState &state) {
  Equalizer(state).run();
  return Error::success();
}
