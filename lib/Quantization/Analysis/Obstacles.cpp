//===- Obstacles.cpp - Why a node cannot be quantized ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Obstacles.h"

#include "Analysis/Attention.h"
#include "Analysis/Describing.h"
#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Obstacle byChoice(const Twine &reason) { return {reason.str(), true}; }

static StringRef nameFloatKey(const NodeConfig &config) {
  return config.weightOnly ? "'weight_only'" : "'activations.dynamic'";
}

static std::optional<Obstacle> findOtherBackend(StringRef backend,
                                                const Target &target) {
  if (backend.empty() || backend == target.name)
    return std::nullopt;
  return byChoice("back end '" + backend + "' runs it");
}

static std::optional<Obstacle> findWeightedObstacle(WeightedOpInterface op,
                                                    const NodeConfig &config,
                                                    const Target &target) {
  if (std::optional<FilterLayout> filters = op.getFilterLayout();
      filters && config.weights.level == QuantScheme::Level::Block &&
      !target.hasPartialBlocks &&
      op.getWeights().getType().getDimSize(1 - filters->getOutputAxis()) %
              config.weights.blockSize !=
          0)
    return Obstacle{
        "target '" + target.name +
        "' needs 'weights.block_size' to divide the input channels"};
  // Only a matrix or a filter is cut into blocks.
  if (QuantType type = config.getWeightScheme().qType;
      !op.getFilterLayout() && isConstant(op.getWeights()) &&
      !config.hasDynamicBlocks() &&
      !Target::allows(target.unblockedTypes, type))
    return Obstacle{"target '" + target.name + "' has " + type.str() +
                    " weights only in blocks, which need a matrix of rank 2"};
  if (config.keepsFloatTensors() && !isConstant(op.getWeights()))
    return byChoice(nameFloatKey(config) +
                    " is set, and there are no constant weights");
  if (!config.keepsFloatTensors() && op.getBias() && !isConstant(op.getBias()))
    return Obstacle{"the bias is not a constant"};
  if (isConstant(op.getWeights()) &&
      op.getWeights().getType().getNumElements() == 0)
    return Obstacle{"the weights are empty"};
  return std::nullopt;
}

static std::optional<Obstacle> findFormatObstacle(Operation *node,
                                                  const Target &target) {
  if (!target.hasOnlyFormats())
    return std::nullopt;
  if (llvm::any_of(node->getUsers(), llvm::IsaPred<TopKOp>))
    return byChoice("it is small, and picks the experts");
  auto product = dyn_cast<MatMulOp>(node);
  if ((isEmbedding(node) || (product && product.getFilterLayout() &&
                             isConstant(product.getWeights()))) &&
      listFormats(target, Matrix(node).depth).empty())
    return Obstacle{"no format of target '" + target.name +
                    "' has blocks that divide its rows"};
  return std::nullopt;
}

StringRef quantopt::findLackingVariant(const Target::OpSupport &support,
                                       Operation *node,
                                       const NodeConfig &config) {
  if (support.exceptVariants.empty())
    return "";
  for (StringRef variant : getVariants(node))
    for (const std::string &lacking : support.exceptVariants)
      if (lacking == variant ||
          lacking == (variant + "_" + Twine(config.activations.bits)).str())
        return lacking;
  return "";
}

bool quantopt::hasKernel(Operation *node, const NodeConfig &config,
                         const Target &target, bool hasWeights) {
  if (findConflict(target, target.types, config, hasWeights))
    return false;
  const Target::OpSupport *support =
      target.find(node->getName().getStringRef());
  return !support ||
         (!findConflict(target, support->types, config, hasWeights) &&
          findLackingVariant(*support, node, config).empty());
}

static std::optional<Obstacle> findMissingKernel(Operation *node,
                                                 const Target &target,
                                                 const NodeConfig &config) {
  const Target::OpSupport *support =
      target.find(node->getName().getStringRef());
  std::string name = getFamiliarName(node);
  std::string missing = llvm::formatv(
      "target '{0}' has no integer kernel for {1}", target.name, name);
  if (!isa<QuantizableOpInterface>(node) || !support)
    return Obstacle{missing};
  StringRef lacking = findLackingVariant(*support, node, config);
  StringRef variant =
      getVariant(node).starts_with(lacking) ? getVariant(node) : lacking;
  if (!lacking.empty() ||
      (support->needsSharedScale && !onlyMovesElements(node)))
    return Obstacle{variant.empty() ? missing
                                    : missing + " (" + variant.str() + ")"};
  if (std::optional<TargetConflict> conflict = findConflict(
          target, support->types, config, isa<WeightedOpInterface>(node)))
    return Obstacle{conflict->message + ", for " + name};
  return std::nullopt;
}

static std::optional<Obstacle> findOperandObstacle(QuantizableOpInterface node,
                                                   const Target &target) {
  for (auto [index, operand] : llvm::enumerate(node->getOperands())) {
    bool isParameter = node.getOperandRole(index) == OperandRole::Parameter;
    if (isParameter && target.isIntegerOnly && isF32Tensor(operand) &&
        !isConstant(operand))
      return Obstacle{"a float parameter is not a constant"};
    if (!isParameter && !target.isIntegerOnly && !isEmbedding(node) &&
        isConstant(operand) && !getSplat(operand))
      return byChoice("a constant operand would lose precision");
  }
  return std::nullopt;
}

static std::optional<Obstacle> findRecurrentObstacle(RecurrentOp cell) {
  for (Value weights : {cell.getWeights(), cell.getRecurrence()}) {
    if (isa_and_nonnull<DecodeOp, DequantizeOp>(weights.getDefiningOp()))
      return byChoice("the model quantizes only its weights");
    if (!isConstant(weights))
      return Obstacle{"the weights are not constants"};
    if (getTensorType(weights).getNumElements() == 0)
      return Obstacle{"the weights are empty"};
  }
  return std::nullopt;
}

static bool isUnreached(Operation *node, const QuantizeState &state) {
  const TensorStatistics *statistics = state.findStatistics(node->getResult(0));
  return statistics && getNestingDepth(node) != 0 &&
         statistics->getRange().isEmpty() && statistics->getNumNonFinite() == 0;
}

/// The op `holder` stays in float as a whole if other back ends run all its
/// nodes.
static std::optional<Obstacle> findNestedObstacle(Operation *holder,
                                                  const QuantizeState &state) {
  if (std::optional<Obstacle> obstacle =
          findOtherBackend(getBackend(holder), state.getTarget()))
    return obstacle;
  std::optional<Obstacle> common;
  for (Block *nested : getNestedNets(holder))
    for (Operation *node : getAllOps(*nested)) {
      if (!isNode(node) || isa<NestingOpInterface>(node))
        continue;
      common = findOtherBackend(state.getNodeConfig(node->getResult(0)).backend,
                                state.getTarget());
      if (!common)
        return std::nullopt;
    }
  return common;
}

std::optional<Obstacle> quantopt::findObstacle(Operation *node,
                                               const QuantizeState &state,
                                               bool isInTable) {
  if (isa<NestingOpInterface>(node))
    return findNestedObstacle(node, state);
  if (isOpaque(node)) {
    auto reason = node->getAttrOfType<StringAttr>(kFloatReasonAttr);
    return Obstacle{reason ? reason.str() : "it is passed through"};
  }
  const Target &target = state.getTarget();
  Value result = node->getResult(0);
  const NodeConfig &config = state.getNodeConfig(result);
  if (std::optional<Obstacle> obstacle = findOtherBackend(
          config.backend.empty() ? getBackend(node) : StringRef(config.backend),
          target))
    return obstacle;
  if (config.staysFloat)
    return byChoice("the configuration says so");
  if (config.isSensitive)
    return byChoice("its rounding would cost too much accuracy or time");
  if (isa<CompositeOp>(node))
    return Obstacle{"it runs as it came, in one piece",
                    /*isByChoice=*/config.keepsFloatTensors()};
  if (auto cell = dyn_cast<RecurrentOp>(node);
      cell && isF32Tensor(result) && !target.isIntegerOnly &&
      target.find(RecurrentOp::getOperationName()))
    return findRecurrentObstacle(cell);
  if (!isa<NodeOpInterface, QuantizableOpInterface>(node) &&
      !node->hasTrait<Named>())
    return Obstacle{"the op is from another dialect"};
  if (!isF32Tensor(result))
    return Obstacle{"only f32 is quantized; export the model in f32"};
  auto weighted = dyn_cast<WeightedOpInterface>(node);
  if (config.keepsFloatTensors() && !weighted && !isEmbedding(node))
    return byChoice(nameFloatKey(config) + " is set, and there are no weights");
  if (!target.stretchesAttention && !target.isIntegerOnly &&
      !config.outputInt32 && readsLongRows(node, state))
    return byChoice("probabilities over so many tokens would round to zero");
  // An unreached layer still gets quantized weights, if the target has floats.
  bool fallsBack =
      weighted && isConstant(weighted.getWeights()) && !target.isIntegerOnly;
  if (!config.keepsFloatTensors() && !isEmbedding(node) && !fallsBack &&
      isUnreached(node, state))
    return Obstacle{kUnreached.str()};
  if (weighted && findQuantParams(weighted.getWeights()))
    return byChoice("the model quantizes only its weights");
  if (std::optional<TargetConflict> conflict =
          findConflict(target, target.types, config, weighted != nullptr))
    return Obstacle{conflict->message};
  if (isInTable)
    return std::nullopt;
  if (std::optional<Obstacle> obstacle = findFormatObstacle(node, target))
    return obstacle;
  if (std::optional<Obstacle> obstacle =
          findMissingKernel(node, target, config))
    return obstacle;
  return weighted
             ? findWeightedObstacle(weighted, config, target)
             : findOperandObstacle(cast<QuantizableOpInterface>(node), target);
}

StringRef quantopt::findDynamicObstacle(Operation *node,
                                        const QuantizeState &state) {
  const Target &target = state.getTarget();
  if (auto cell = dyn_cast<RecurrentOp>(node)) {
    const NodeConfig &config = state.getNodeConfig(node->getResult(0));
    if (cell.getKind() != Cell::Lstm || !target.hasDynamicActivations ||
        !target.hasDynamicLstm)
      return "the target has no integer kernel for this kind of cell";
    return std::max(config.weights.bits, config.activations.bits) > 8
               ? "the integer kernel for this cell has 8 bits"
               : "";
  }
  auto product = dyn_cast<MatMulOp>(node);
  return product && product.getFilterLayout() &&
                 isConstant(product.getWeights()) &&
                 target.hasDynamicActivations
             ? ""
             : "only a product with a constant matrix gains from dynamic "
               "activations";
}

std::string quantopt::findGivenConflict(Operation *node, const Target &target) {
  if (!isa<WeightedOpInterface>(node) ||
      !isQuantized(node->getOperand(0).getType()))
    return "";
  QuantParams input = getQuantParams(node->getOperand(0).getType());
  QuantParams weights = getQuantParams(node->getOperand(1).getType());
  auto lack = [&](const Twine &what) {
    return ("the model gives it " + what + ", which target '" + target.name +
            "' lacks")
        .str();
  };
  // The integer form shifts unsigned integers into the signed range.
  if (target.isIntegerOnly)
    input.type.isSigned = weights.type.isSigned = true;
  if (!Target::allows(target.types.activations, input.type))
    return lack(input.type.str() + " activations");
  if (isConstant(node->getOperand(1)) &&
      !Target::allows(target.types.weights, weights.type))
    return lack(weights.type.str() + " weights");
  if (input.zeroPoints[0] != 0 &&
      !llvm::is_contained(target.zeroPointBits, input.type.bits))
    return lack("a zero point");
  return "";
}
