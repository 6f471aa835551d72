//===- Options.cpp - The precisions that a node may get -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Planner/Options.h"

#include "Analysis/Dynamic.h"
#include "Analysis/Matrices.h"
#include "Analysis/Obstacles.h"
#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static constexpr unsigned kFloatBits = 32;

static ValueRange getWeightOperands(Operation *node) {
  if (isa<RecurrentOp>(node))
    return node->getOperands().slice(1, 2);
  if (isa<WeightedOpInterface>(node))
    return node->getOperands().slice(1, 1);
  return node->getOperands().take_front(isa<GatherOp>(node) ? 1 : 0);
}

SmallVector<Value, 2> quantopt::getConstantWeights(Operation *node) {
  if (isa<GatherOp>(node) && !isEmbedding(node))
    return {};
  return llvm::filter_to_vector<2>(getWeightOperands(node), [](Value weights) {
    return isConstant(weights) && isF32Tensor(weights);
  });
}

static unsigned getStoredBits(Value weights) {
  if (auto decode = weights.getDefiningOp<DecodeOp>())
    return decode.getFormat().element.bits;
  if (auto cast = weights.getDefiningOp<DequantizeOp>())
    weights = cast.getInput();
  return isQuantized(weights.getType())
             ? getQuantParams(weights.getType()).type.bits
             : kFloatBits;
}

Option quantopt::describeTwin(Operation *twin, bool roundsTensors) {
  Option option;
  if (ValueRange weights = getWeightOperands(twin);
      !weights.empty() && isFixed(weights.front()))
    option.weightBits = getStoredBits(weights.front());
  bool hasSmallWeights = option.weightBits % kFloatBits != 0;
  if (roundsDynamically(twin))
    option.kind = PlacementKind::Dynamic;
  else if (hasSmallWeights && !isQuantized(twin->getOperand(0).getType()))
    option.kind = PlacementKind::WeightOnly;
  else if (roundsTensors || hasSmallWeights)
    option.kind = PlacementKind::Quantized;
  option.isNarrow = option.kind == PlacementKind::Quantized;
  return option;
}

/// Large blocks are the fastest.
static int64_t chooseBlockSize(Operation *layer) {
  return std::clamp<int64_t>(
      static_cast<int64_t>(llvm::PowerOf2Ceil(Matrix(layer).depth)), 16, 128);
}

namespace {
class OptionLister {
public:
  OptionLister(Operation *node, const Option &start, const Leeway &leeway,
               const QuantizeState &state)
      : node(node), start(start), leeway(leeway), state(state),
        config(state.getNodeConfig(node->getResult(0))),
        hasWeights(!getConstantWeights(node).empty()) {}

  SmallVector<Option> run() {
    if (start.kind == PlacementKind::Float) {
      // A layer that must compute in float loses next to nothing by 16 bits.
      if (hasWeights && leeway.mindsSpeed && !isEmbedding(node) &&
          !config.staysFloat && !config.isSensitive)
        add(PlacementKind::WeightOnly, 16);
      return std::move(options);
    }
    for (unsigned bits : listWeightBits())
      if (bits != start.weightBits)
        add(start.kind, bits);
    if (start.isNarrow && leeway.raises) {
      addDynamic();
      addWide();
    }
    if (leeway.allowsFloat)
      addFloat();
    return std::move(options);
  }

private:
  SmallVector<unsigned, 4> listWeightBits() const {
    SmallVector<unsigned, 4> all;
    if (!hasWeights)
      return all;
    if (leeway.lowersWeights && isa<WeightedOpInterface>(node) &&
        start.weightBits > 4)
      all.push_back(4);
    if (leeway.raises && start.weightBits < 8)
      all.push_back(8);
    if (leeway.raises && start.weightBits < 16 &&
        start.kind == PlacementKind::WeightOnly)
      all.push_back(16);
    return all;
  }

  void addDynamic() {
    // A dynamic layer would ignore the calibrator that the user has chosen.
    if (config.calibration != NodeConfig().calibration &&
        !leeway.triesAllDynamic)
      return;
    if (!takesDynamic(node, state))
      return;
    bool isPromising = mayGainByDynamic(node, state);
    if (!(isPromising || leeway.triesAllDynamic))
      return;
    double share = std::min(estimateDynamicNoise(node, state),
                            isPromising ? Objective::kDynamicNoise : 1);
    bool mixes = mixesBatch(node, state);
    if (!mixes)
      add(PlacementKind::Dynamic, start.weightBits, 0, 0, share);
    // Blocks take longer, but a few large tokens do not spoil the others.
    if (mixes || (leeway.mindsSpeed && isPromising))
      add(PlacementKind::Dynamic, start.weightBits, 0, chooseBlockSize(node),
          Objective::kBlockNoise);
  }

  void addWide() {
    auto bits = static_cast<int>(config.activations.bits);
    for (unsigned wide : {8, 16}) {
      if (!leeway.widensActivations || std::cmp_less_equal(wide, bits))
        continue;
      double share = std::ldexp(1, 2 * (bits - static_cast<int>(wide)));
      unsigned least = hasWeights ? std::max(start.weightBits, 8U) : 0;
      add(PlacementKind::Quantized, least, wide, 0, share);
      // A product of two computed tensors rounds both as activations.
      if (hasWeights && least < wide)
        add(PlacementKind::Quantized, wide, wide, 0, share);
    }
  }

  void addFloat() {
    bool keepsSmallWeights = hasWeights && state.getTarget().expandsWeights &&
                             start.kind != PlacementKind::WeightOnly &&
                             !config.hasDynamicBlocks();
    if (keepsSmallWeights) {
      // Narrower weights are expanded in each run, which only a size is worth.
      if (leeway.lowersWeights && leeway.packsWeights &&
          isa<WeightedOpInterface>(node))
        add(PlacementKind::WeightOnly, 4);
      add(PlacementKind::WeightOnly, std::max(start.weightBits, 8U));
      if (leeway.raises && start.weightBits < 16)
        add(PlacementKind::WeightOnly, 16);
    }
    if (leeway.raises || !hasWeights)
      add(PlacementKind::Float, hasWeights ? kFloatBits : 0);
  }

  bool isLegal(const NodeConfig &changed) const {
    return !errorToBool(
               checkNodeConfig(changed, [](StringRef) { return ""; })) &&
           hasKernel(node, changed, state.getTarget(),
                     hasWeights || isa<WeightedOpInterface>(node));
  }

  void add(PlacementKind kind, unsigned weightBits, unsigned activationBits = 0,
           int64_t blockSize = 0, double inputShare = 0) {
    bool isFloat = kind == PlacementKind::Float;
    // A recurrent layer or a table gets its placement from the node's
    // configured kind, so the precision restates that kind.
    PlacementKind stated = kind;
    if (kind == start.kind && isa<RecurrentOp, GatherOp>(node) && hasWeights &&
        weightBits <= 8)
      stated = config.isDynamic    ? PlacementKind::Dynamic
               : config.weightOnly ? PlacementKind::WeightOnly
                                   : PlacementKind::Quantized;
    auto precision = PrecisionAttr::get(
        node->getContext(), stated,
        isFloat || weightBits == config.weights.bits ? 0 : weightBits,
        activationBits, static_cast<unsigned>(blockSize), /*format=*/nullptr);
    if (!isFloat &&
        !isLegal(applyPrecision(precision, config, state.getTarget())))
      return;
    options.push_back(
        {.precision = precision,
         .kind = kind,
         .weightBits = weightBits,
         .isNarrow = kind == PlacementKind::Quantized && activationBits == 0,
         .inputShare = inputShare,
         .weightShare = blockSize != 0 ? Objective::kBlockWeightNoise : 1});
  }

  Operation *node;
  const Option &start;
  const Leeway &leeway;
  const QuantizeState &state;
  const NodeConfig &config;
  bool hasWeights;
  SmallVector<Option> options;
};
} // namespace

SmallVector<Option> quantopt::listOptions(Operation *node, const Option &start,
                                          const Leeway &leeway,
                                          const QuantizeState &state) {
  return OptionLister(node, start, leeway, state).run();
}
