//===- FoldConstants.cpp - Shapes and constants ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Interpreter/Evaluator.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// The value of shape arithmetic that happens to involve no dynamic extent.
static Tensor foldIntegers(Value result) {
  auto known = llvm::expectedToOptional(ShapeQuery().getIntegers(result));
  if (!known || !isStatic(*known))
    return {};
  return Tensor::copyOf<int64_t>(getTensorType(result).getShape(), *known)
      .convertTo(getStorageType(result.getType()));
}

Expected<Value> net::tryFold(Operation *node, int64_t maxElements,
                             OpBuilder &builder) {
  if (!isa<NodeOpInterface>(node) || !isa<EvaluatorOpInterface>(node))
    return Value();
  RankedTensorType type = getTensorType(node->getResult(0));
  if (isQuantized(type) || !type.hasStaticShape() ||
      type.getNumElements() > maxElements)
    return Value();

  Tensor folded;
  if (llvm::all_of(node->getOperands(), [](Value operand) {
        return isConstant(operand) && !isQuantized(operand.getType());
      })) {
    auto operands = llvm::map_to_vector(node->getOperands(), getConstant);
    if (!llvm::all_of(operands, llvm::identity()))
      return Value();
    QO_ASSIGN(auto results, evaluateNode(node, operands));
    folded = results.front();
  } else {
    folded = foldIntegers(node->getResult(0));
  }
  return folded ? createConstant(builder, node->getLoc(), folded,
                                 getNodeName(node))
                : Value();
}

/// Gives the result every extent that the operands now imply.
static Error refineShape(Operation *op) {
  Shape shape;
  if (auto node = dyn_cast<NodeOpInterface>(op)) {
    QO_ASSIGN(shape, node.inferShape(ShapeQuery()));
  } else if (isa<QuantizeOp, DequantizeOp, RequantizeOp, StorageCastOp,
                 ObserveOp>(op)) {
    shape = ShapeQuery().getShape(op->getOperand(0));
  } else {
    return Error::success();
  }
  QO_TRY(checkShape(shape));
  RankedTensorType type = getTensorType(op->getResult(0));
  if (!areCompatible(shape, type.getShape()))
    return makeError("the result has shape {0}, but the operands give {1}",
                     formatShape(type.getShape()), formatShape(shape));
  for (auto [extent, declared] : llvm::zip_equal(shape, type.getShape()))
    extent = std::max(extent, declared);
  op->getResult(0).setType(type.clone(shape));
  return Error::success();
}

/// Makes a transpose of a transpose read from before both.
static void composeTransposes(TransposeOp outer, RewriterBase &rewriter) {
  auto inner = outer.getInput().getDefiningOp<TransposeOp>();
  if (!inner)
    return;
  Shape order;
  for (int64_t axis : outer.getPermutation())
    order.push_back(inner.getPermutation()[axis]);
  outer.setPermutation(order);
  outer.getInputMutable().assign(inner.getInput());
  if (inner.use_empty()) {
    inheritNames(outer, inner);
    rewriter.eraseOp(inner);
  }
}

static bool returnsItsInput(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumResults() != 1 ||
      op->getOperand(0).getType() != op->getResult(0).getType())
    return false;
  if (auto transpose = dyn_cast<TransposeOp>(op))
    return llvm::is_sorted(transpose.getPermutation());
  if (auto pad = dyn_cast<PadOp>(op))
    return getSplat(pad.getPads()) == 0.0;
  if (isa<ReshapeOp, FlattenOp, ExpandOp>(op))
    return getTensorType(op->getResult(0)).hasStaticShape();
  return isa<CastOp>(op) || (isa<ConcatOp>(op) && op->getNumOperands() == 1);
}

/// A broadcast is cheaper to run than to store.
static int64_t getFoldingLimit(Operation *op) {
  int64_t limit = 1 << 20;
  for (Value operand : op->getOperands())
    if (isConstant(operand))
      limit += getTensorType(operand).getNumElements();
  return limit;
}

/// The weights tell an extent that a reshape to -1 has left open.
static void refineInput(WeightedOpInterface op) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  Value input = op.getInput();

  if (!filters || !input.getDefiningOp<NodeOpInterface>())
    return;
  Shape shape(getTensorType(input).getShape());
  shape[op.getChannelAxis(shape.size())] = filters->groups * filters->inputs;
  input.setType(getTensorType(input).clone(shape));
}

static Error simplify(Operation *op, RewriterBase &rewriter) {
  QO_TRY(inContext(describeNode(op), refineShape(op)));
  if (auto weighted = dyn_cast<WeightedOpInterface>(op))
    refineInput(weighted);
  QO_ASSIGN(Value constant, tryFold(op, getFoldingLimit(op), rewriter));
  if (constant) {
    logDecision("folded", op->getResult(0), "is a constant");
    rewriter.replaceOp(op, constant);
    return Error::success();
  }
  if (auto transpose = dyn_cast<TransposeOp>(op))
    composeTransposes(transpose, rewriter);
  if (returnsItsInput(op)) {
    logDecision("removed", op->getResult(0), "returns its input");
    if (auto producer = op->getOperand(0).getDefiningOp<NodeOpInterface>())
      inheritNames(producer, op);
    rewriter.replaceOp(op, op->getOperand(0));
  }
  return Error::success();
}

static LogicalResult foldNet(Block &body);

/// Gives `value` the extents that the tensor which it passes on is known to
/// have.
static void refinePassed(Value value) {
  Value passed = getPassedValue(value);
  if (!passed)
    return;
  Shape shape = ShapeQuery().getShape(passed);
  for (auto [extent, declared] :
       llvm::zip_equal(shape, getTensorType(value).getShape()))
    extent = std::max(extent, declared);
  value.setType(getTensorType(value).clone(shape));
}

static LogicalResult foldNestedNets(Operation *op) {
  sinkConstants(op);
  for (Block *nested : getNestedNets(op)) {
    llvm::for_each(nested->getArguments(), refinePassed);
    if (failed(foldNet(*nested)))
      return failure();
  }
  llvm::for_each(op->getResults(), refinePassed);
  return success();
}

static LogicalResult foldNet(Block &body) {
  eraseDeadNodes(body);
  if (failed(traverseNetwork(body, [](Operation *op, RewriterBase &rewriter) {
        if (isa<NestingOpInterface>(op))
          return foldNestedNets(op);
        Location loc = op->getLoc();
        return report(loc, simplify(op, rewriter));
      })))
    return failure();
  eraseDeadNodes(body);
  return success();
}

LogicalResult net::foldConstants(func::FuncOp network) {
  PassLog log("net-fold-constants", network.getLoc());
  if (failed(foldNet(network.front())))
    return failure();
  updateSignature(network);
  return success();
}

void net::updateSignature(func::FuncOp network) {
  Block &body = network.front();
  network.setType(FunctionType::get(network.getContext(),
                                    body.getArgumentTypes(),
                                    body.getTerminator()->getOperandTypes()));
}
