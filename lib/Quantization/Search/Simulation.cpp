//===- Simulation.cpp - What each rounding changes ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Search/Simulation.h"

#include "Analysis/Roles.h"
#include "Analysis/Taps.h"
#include "mlir/IR/IRMapping.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Interpreter/Program.h"
#include "quantopt/Kernels/Quantize.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool isCast(Operation *op) {
  return isa_and_nonnull<QuantizeOp, DequantizeOp, RequantizeOp>(op);
}

/// Whether `op` works on floats until the lowering makes it part of a table.
static bool isInTable(Operation *op) {
  return isa_and_nonnull<UnaryOpInterface, BinaryOpInterface>(op) &&
         isF32Tensor(op->getResult(0)) && !op->hasAttr(kFloatReasonAttr) &&
         !isAdapter(op);
}

/// Returns the nodes that make or read the integers of `quantized`, wherever
/// they move.
static std::vector<std::string> findRounders(Value quantized, bool hasTables) {
  llvm::SetVector<Operation *> nodes;
  if (!isCast(quantized.getDefiningOp()))
    nodes.insert(quantized.getDefiningOp());
  for (SmallVector<Value> pending(quantized.getDefiningOp()->getOperands());
       hasTables && isCast(quantized.getDefiningOp()) && !pending.empty();)
    if (Operation *op = pending.pop_back_val().getDefiningOp();
        isInTable(op) && nodes.insert(op))
      llvm::append_range(pending, op->getOperands());

  // Float readers ask for a rounding only where a cast is made for them.
  bool isAskedFor = isCast(quantized.getDefiningOp());
  for (SmallVector<Value> pending{quantized}; !pending.empty();) {
    Value value = pending.pop_back_val();
    for (Operation *user : value.getUsers()) {
      if (isa<DequantizeOp>(user)) {
        pending.push_back(user->getResult(0));
        continue;
      }
      bool isTable = hasTables && isInTable(user);
      bool isResidual = isAskedFor && isInTable(user);
      if (!isa<QuantizableOpInterface>(user) ||
          !(isQuantized(value.getType()) || isTable || isResidual) ||
          !nodes.insert(user))
        continue;
      if (isTable || onlyMovesElements(user) ||
          user->hasTrait<CopiesOperands>())
        pending.push_back(user->getResult(0));
    }
  }
  std::vector<std::string> names;
  for (Operation *node : nodes)
    names.push_back(getResultName(node));
  // The order of the uses is no part of the graph.
  llvm::sort(names);
  return names;
}

/// Returns the relative noise of rounding normal values that peak at four
/// deviations.
static double getUsualNoise(unsigned bits) {
  return std::ldexp(64.0 / 12, -2 * static_cast<int>(bits));
}

static bool hasPackedWeights(Operation *layer) {
  auto decode = isa<MatMulOp>(layer)
                    ? layer->getOperand(1).getDefiningOp<DecodeOp>()
                    : nullptr;
  return decode && decode.getFormat().isPacked;
}

static Value cloneFixed(Value value, OpBuilder &builder) {
  IRMapping copies;
  for (Value operand : value.getDefiningOp()->getOperands())
    builder.clone(*operand.getDefiningOp(), copies);
  return builder.clone(*value.getDefiningOp(), copies)->getResult(0);
}

Simulation::Simulation(func::FuncOp floats, const QuantizeState &state)
    : state(state) {
  llvm::StringMap<Operation *> twins = indexNodes(state.getNetwork());
  for (Operation *node : getAllOps(floats.front())) {
    if (!isa<NodeOpInterface, RecurrentOp>(node))
      continue;
    Value result = node->getResult(0);
    Operation *twin = twins.lookup(getTensorName(result));
    if (!twin || twin->getName() != node->getName())
      continue;
    // Packed blocks have one kernel, which rounds the input too.
    if (hasPackedWeights(twin) && isConstant(node->getOperand(1))) {
      addWeights(node, twin);
      continue;
    }
    addOperands(node, twin);
    addWeights(node, twin);
    if (roundsDynamically(twin) && !roundsDynamically(node))
      setRoundsDynamically(addVariant(node, 8), true);
    if (isF32Tensor(result) && isQuantized(twin->getResult(0).getType()) &&
        !onlyMovesElements(twin)) {
      changes[node].push_back(
          {.site = sites.size(),
           .params = getQuantParams(twin->getResult(0).getType())});
      addActivation(result, twin->getResult(0));
    }
  }
}

void Simulation::addOperands(Operation *node, Operation *twin) {
  for (auto [index, value] : llvm::enumerate(node->getOperands())) {
    if (index >= twin->getNumOperands() || !isF32Tensor(value) ||
        isGiven(value))
      continue;
    SmallVector<Operation *, 2> casts;
    for (Operation *op =
             skipDynamicRounding(twin->getOperand(index)).getDefiningOp();
         isCast(op); op = op->getOperand(0).getDefiningOp())
      if (!isa<DequantizeOp>(op))
        casts.push_back(op);
    for (Operation *op : llvm::reverse(casts)) {
      auto [known, isNew] = siteOf.try_emplace(op, sites.size());
      if (isNew)
        addActivation(value, op->getResult(0));
      changes[node].push_back({known->second, static_cast<unsigned>(index),
                               getQuantParams(op->getResult(0).getType())});
    }
  }
}

void Simulation::addActivation(Value value, Value quantized) {
  QuantParams params = getQuantParams(quantized.getType());
  const TensorStatistics *statistics = state.findStatistics(value);
  double power = statistics ? statistics->getTotal().getMeanSquare() : 0;
  double step = *llvm::max_element(params.scales);
  // Users know the tensor that an adapter rescales.
  Value named = getOrigin(value);
  if (Operation *op = named.getDefiningOp(); op && isAdapter(op))
    named = getOrigin(op->getOperand(0));
  sites.push_back(
      {.name = getTensorName(named),
       .bits = params.type.bits,
       .nodes = findRounders(quantized, state.getTarget().hasTables),
       .localNoise = power > 0 ? std::min(step * step / 12 / power, 1.0) : 0});
}

Operation *Simulation::addVariant(Operation *node, unsigned bits,
                                  unsigned first, ValueRange constants) {
  auto builder = OpBuilder(node->getContext());
  func::FuncOp variant = *variants.emplace_back(func::FuncOp::create(
      node->getLoc(), "variant", builder.getFunctionType({}, {})));
  builder.setInsertionPointToEnd(variant.addEntryBlock());
  SmallVector<Value> operands(node->getOperands());
  operands.resize(std::max<size_t>(operands.size(), first + constants.size()));
  llvm::copy(constants, operands.begin() + first);
  for (Value &operand : operands)
    operand = isFixed(operand) ? cloneFixed(operand, builder)
                               : variant.front().addArgument(operand.getType(),
                                                             operand.getLoc());
  Operation *copy = builder.clone(*node);
  copy->setOperands(operands);
  func::ReturnOp::create(builder, node->getLoc(), copy->getResults());
  variant.setType(builder.getFunctionType(variant.front().getArgumentTypes(),
                                          copy->getResultTypes()));

  changes[node].push_back({.site = sites.size(), .variant = variant});
  std::string name = getResultName(node);
  sites.push_back({name,
                   /*isWeights=*/!constants.empty(),
                   bits,
                   {name},
                   getUsualNoise(bits)});
  return copy;
}

void Simulation::addWeights(Operation *node, Operation *twin) {
  bool isTable = isEmbedding(node);
  if (!isTable && !isa<WeightedOpInterface, RecurrentOp>(twin))
    return;
  // The constants are a table, or the weights and any bias, or a recurrent
  // layer's two matrices.
  unsigned first = isTable ? 0 : 1;
  ValueRange constants = twin->getOperands().drop_front(first).take_front(
      isTable || hasPackedWeights(twin) ? 1 : 2);
  Value weights = constants.front();
  auto decode = weights.getDefiningOp<DecodeOp>();
  if (!(decode || isQuantized(weights.getType())) ||
      !isF32Tensor(node->getOperand(first)) ||
      !isConstant(node->getOperand(first)) || !llvm::all_of(constants, isFixed))
    return;
  Operation *copy =
      addVariant(node,
                 decode ? decode.getFormat().element.bits
                        : getQuantParams(weights.getType()).type.bits,
                 first, constants);
  if (isTable && !decode) {
    OpBuilder builder(copy);
    copy->setOperand(0, createDecode(builder, copy->getOperand(0)));
  }
  if (hasPackedWeights(twin)) {
    cast<MatMulOp>(copy).setTransposed(cast<MatMulOp>(twin).getTransposed());
    if (roundsDynamically(twin) && !roundsDynamically(node))
      setRoundsDynamically(copy, true);
  }
}

static Expected<Results> runVariant(func::FuncOp variant, const NodeRun &run,
                                    NodeCache *cache) {
  SmallVector<Tensor> arguments;
  for (auto [value, tensor] :
       llvm::zip_equal(run.node->getOperands(), run.operands))
    if (!isFixed(value))
      arguments.push_back(tensor);
  NodeCache ownCache;
  ownCache.forbidRepacking();
  return Executor(*getProgram(variant.front(), cache ? *cache : ownCache))
      .run(arguments, {});
}

Error Simulation::forEachError(const NodeRun &run, NodeCache *cache,
                               ErrorVisitor visit) const {
  auto found = changes.find(run.node);
  if (found == changes.end())
    return Error::success();
  for (const auto &[site, operand, params, variant] : found->second) {
    if (variant) {
      QO_ASSIGN(Results results, runVariant(variant, run, cache));
      for (auto [exact, rounded, gradient] :
           llvm::zip_equal(run.results, results, run.resultGradients))
        if (!gradient.empty())
          visit(site, exact, rounded, gradient);
      continue;
    }
    const Tensor &exact = operand ? run.operands[*operand] : run.results[0];
    const Gradient &gradient =
        operand ? run.operandGradients[*operand] : run.resultGradients[0];
    if (!gradient.empty())
      visit(site, exact, dequantize(quantize(exact, params), params), gradient);
  }
  return Error::success();
}
