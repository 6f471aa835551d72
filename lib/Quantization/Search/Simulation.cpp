//===- Simulation.cpp - A float network that rounds in places -------------===//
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
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static bool isCast(Operation *op) {
  return isa_and_nonnull<QuantizeOp, DequantizeOp, RequantizeOp>(op);
}

/// Such an op works on floats until the lowering makes it part of a table.
static bool isInTable(Operation *op) {
  return isa_and_nonnull<UnaryOpInterface, BinaryOpInterface>(op) &&
         isF32Tensor(op->getResult(0)) && !op->hasAttr(kFloatReasonAttr) &&
         !isAdapter(op);
}

/// The nodes that make or read the integers of `quantized`, wherever they move.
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
    names.push_back(getTensorName(node->getResult(0)));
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
    bool startsRounding = roundsDynamically(twin) && !roundsDynamically(node);
    // Packed blocks have one kernel, which rounds the input too.
    if (hasPackedWeights(twin) && isConstant(node->getOperand(1))) {
      addWeights(node, twin, startsRounding);
      continue;
    }
    addOperands(node, twin);
    addWeights(node, twin, /*roundsInput=*/false);
    if (startsRounding)
      addDynamicInput(node);
    if (isF32Tensor(result) && isQuantized(twin->getResult(0).getType()) &&
        !onlyMovesElements(twin))
      addActivation(result, twin->getResult(0), {.node = node});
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
        addActivation(value, op->getResult(0), {});
      switches[known->second].uses.emplace_back(node, index);
    }
  }
}

void Simulation::addActivation(Value value, Value quantized, Switch how) {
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
  how.type = getElementTypeOrSelf(quantized);
  switches.push_back(std::move(how));
}

void Simulation::addDynamicInput(Operation *node) {
  std::string name = getTensorName(node->getResult(0));
  sites.push_back({.name = name,
                   .bits = 8,
                   .nodes = {name},
                   .localNoise = getUsualNoise(8)});
  switches.push_back({.node = node, .isDynamic = true});
}

void Simulation::addWeights(Operation *node, Operation *twin,
                            bool roundsInput) {
  if (!isa<WeightedOpInterface, RecurrentOp>(twin))
    return;
  // These are the weights and any bias, or a recurrent layer's two matrices.
  ValueRange constants = twin->getOperands().drop_front().take_front(
      hasPackedWeights(twin) ? 1 : 2);
  auto decode = constants.front().getDefiningOp<DecodeOp>();
  if (!(decode || isQuantized(constants.front().getType())) ||
      !isF32Tensor(node->getOperand(1)) ||
      node->getOperand(1).getDefiningOp<DecodeOp>() ||
      !llvm::all_of(constants, isFixed))
    return;
  Switch how{.node = node, .isDynamic = roundsInput};
  OpBuilder builder(node);
  for (Value constant : constants)
    how.otherConstants.push_back(cloneFixed(constant, builder));
  if (hasPackedWeights(twin)) {
    llvm::append_range(how.otherConstants, node->getOperands().drop_front(2));
    how.transposes = cast<MatMulOp>(node).getTransposed() !=
                     cast<MatMulOp>(twin).getTransposed();
  }
  switches.push_back(std::move(how));
  std::string name = getTensorName(node->getResult(0));
  unsigned bits = decode
                      ? decode.getFormat().element.bits
                      : getQuantParams(constants.front().getType()).type.bits;
  sites.push_back(
      {name, /*isWeights=*/true, bits, {name}, getUsualNoise(bits)});
}

void Simulation::flip(Switch &how) {
  if (!how.otherConstants.empty()) {
    SmallVector<Value, 2> constants(
        how.node->getOperands().drop_front().take_front(2));
    how.node->setOperands(1, constants.size(), how.otherConstants);
    how.otherConstants = std::move(constants);
  }
  if (how.transposes) {
    auto product = cast<MatMulOp>(how.node);
    product.setTransposed(!product.getTransposed());
  }
  if (how.isDynamic)
    setRoundsDynamically(how.node, !roundsDynamically(how.node));
  if (how.isDynamic || !how.otherConstants.empty())
    return;
  if (Value rounded = std::exchange(how.rounded, nullptr)) {
    Operation *cast = rounded.getDefiningOp()->getOperand(0).getDefiningOp();
    rounded.replaceAllUsesWith(cast->getOperand(0));
    rounded.getDefiningOp()->erase();
    cast->erase();
    return;
  }
  Value value =
      how.node ? how.node->getResult(0)
               : how.uses.front().first->getOperand(how.uses.front().second);
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  auto cast = QuantizeOp::create(builder, value.getLoc(),
                                 getTensorType(value).clone(how.type), value);
  how.rounded =
      DequantizeOp::create(builder, value.getLoc(), value.getType(), cast);
  if (how.node)
    value.replaceAllUsesExcept(how.rounded, cast);
  for (auto [reader, index] : how.uses)
    if (reader->getOperand(index) == value)
      reader->setOperand(index, how.rounded);
}

void Simulation::switchOnFirst(size_t count) {
  while (numOn < count)
    flip(switches[numOn++]);
  while (numOn > count)
    flip(switches[--numOn]);
}
