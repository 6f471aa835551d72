//===- FoldConstants.cpp - Shapes and constants ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Interpreter/Evaluator.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the elements of `result` if it is shape arithmetic that involves no
/// dynamic extent, and else a null tensor.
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

  if (isa<TransposeOp>(node) && isWidened(node->getOperand(0))) {
    QO_ASSIGN(auto results,
              evaluateNode(node, getHeldElements(node->getOperand(0))));
    return createConstant(builder, node->getLoc(), results.front(),
                          getNodeName(node), type.getElementType());
  }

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

/// Gives `value` the static extents of `shape`, which is compatible.
static void addExtents(Value value, Shape shape) {
  RankedTensorType type = getTensorType(value);
  for (auto [extent, declared] : llvm::zip_equal(shape, type.getShape()))
    extent = std::max(extent, declared);
  value.setType(type.clone(shape));
}

/// Gives `result` the static extents of `shape`, or fails if they conflict.
static Error refineResult(Value result, ShapeRef shape) {
  QO_TRY(checkShape(shape));
  RankedTensorType type = getTensorType(result);
  if (!areCompatible(shape, type.getShape()))
    return makeError("the result has shape {0}, but the operands give {1}",
                     formatShape(type.getShape()), formatShape(shape));
  addExtents(result, Shape(shape));
  return Error::success();
}

/// Gives the results every extent that the operands now imply.
static Error refineShape(Operation *op) {
  Shape shape;
  if (auto node = dyn_cast<NodeOpInterface>(op)) {
    QO_ASSIGN(shape, node.inferShape(ShapeQuery()));
  } else if (auto recurrent = dyn_cast<RecurrentOp>(op)) {
    QO_ASSIGN(shape, recurrent.inferSequenceShape(ShapeQuery()));
    for (Value state : op->getResults().drop_front())
      QO_TRY(refineResult(state, ShapeRef(shape).drop_front()));
  } else if (isa<QuantizeOp, DequantizeOp, RequantizeOp, StorageCastOp,
                 ObserveOp, RoundDynamicOp>(op)) {
    shape = ShapeQuery().getShape(op->getOperand(0));
  } else {
    return Error::success();
  }
  return refineResult(op->getResult(0), shape);
}

/// Makes a transpose of a transpose read the input of the inner one.
static void composeTransposes(TransposeOp outer, RewriterBase &rewriter) {
  auto inner = outer.getInput().getDefiningOp<TransposeOp>();
  if (!inner)
    return;
  Shape order;
  for (int64_t axis : outer.getPermutation())
    order.push_back(inner.getPermutation()[axis]);
  outer.setPermutation(order);
  bypassProducer(outer, rewriter);
}

void net::composeReshapes(ReshapeOp outer, RewriterBase &rewriter) {
  Tensor extents = getConstant(outer.getShape());
  if (outer.getInput().getDefiningOp<ReshapeOp>() && extents &&
      !llvm::is_contained(extents.getValues<int64_t>(), 0))
    bypassProducer(outer, rewriter);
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

namespace {

/// A broadcast is cheaper to run than to store, so a fold may add only a few
/// elements. Weights must be constants, and may add more.
struct FoldingLimit {
  static constexpr int64_t kFew = 1 << 8;
  static constexpr int64_t kMany = 1 << 20;

  int64_t get(Operation *op) const {
    int64_t limit = allowsMany || makesWeights.contains(op) ? kMany : kFew;
    for (Value operand : op->getOperands())
      if (isConstant(operand))
        limit += getTensorType(operand).getNumElements();
    return limit;
  }

  void findWeights(Block &body) {
    DenseSet<Operation *> fixed;
    SmallVector<Operation *> ops = getAllOps(body);
    auto isFixed = [&](Value value) {
      return fixed.contains(getOrigin(value).getDefiningOp());
    };
    for (Operation *op : ops)
      if (op->hasTrait<ReadsShapeOnly>() ||
          llvm::all_of(op->getOperands(), isFixed))
        fixed.insert(op);
    for (Operation *op : llvm::reverse(ops))
      if (makesWeights.contains(op) ? !op->hasTrait<ReadsShapeOnly>()
                                    : isa<WeightedOpInterface>(op))
        for (Value operand :
             llvm::make_filter_range(op->getOperands(), isFixed))
          makesWeights.insert(getOrigin(operand).getDefiningOp());
  }

  bool allowsMany;
  DenseSet<Operation *> makesWeights;
};

} // namespace

/// Takes the number of input channels from the weights, since a reshape to -1
/// may have left it dynamic.
static void refineInput(WeightedOpInterface op) {
  std::optional<FilterLayout> filters = op.getFilterLayout();
  Value input = op.getInput();
  if (!filters || !input.getDefiningOp<NodeOpInterface>())
    return;
  Shape shape(getTensorType(input).getShape());
  shape[op.getChannelAxis(shape.size())] = filters->groups * filters->inputs;
  input.setType(getTensorType(input).clone(shape));
}

static Error simplify(Operation *op, const FoldingLimit &limit,
                      RewriterBase &rewriter) {
  QO_TRY(inContext(describeNode(op), refineShape(op)));
  if (auto weighted = dyn_cast<WeightedOpInterface>(op))
    refineInput(weighted);
  QO_ASSIGN(Value constant, tryFold(op, limit.get(op), rewriter));
  if (constant) {
    logDecision("folded", op->getResult(0), "is a constant");
    rewriter.replaceOp(op, constant);
    return Error::success();
  }
  if (auto transpose = dyn_cast<TransposeOp>(op))
    composeTransposes(transpose, rewriter);
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    composeReshapes(reshape, rewriter);
  if (auto select = dyn_cast<SelectOp>(op);
      select && getSplat(select.getCondition()) == 1.0 &&
      select.getChosen().getType() == select.getType() &&
      select.getType().hasStaticShape()) {
    logDecision("removed", select, "always chooses the same");
    rewriter.replaceOp(op, select.getChosen());
    return Error::success();
  }
  if (returnsItsInput(op)) {
    logDecision("removed", op->getResult(0), "returns its input");
    if (auto producer = op->getOperand(0).getDefiningOp<NodeOpInterface>())
      inheritNames(producer, op);
    rewriter.replaceOp(op, op->getOperand(0));
  }
  return Error::success();
}

static LogicalResult foldNet(Block &body, const FoldingLimit &limit);

/// Gives `value` the static extents of the value that it passes on.
static void refinePassed(Value value) {
  if (Value passed = getPassedValue(value))
    addExtents(value, ShapeQuery().getShape(passed));
}

static LogicalResult foldNestedNets(Operation *op, const FoldingLimit &limit) {
  sinkConstants(op);
  for (Block *nested : getNestedNets(op)) {
    llvm::for_each(nested->getArguments(), refinePassed);
    if (failed(foldNet(*nested, limit)))
      return failure();
  }
  llvm::for_each(op->getResults(), refinePassed);
  return success();
}

static LogicalResult foldNet(Block &body, const FoldingLimit &limit) {
  eraseDeadNodes(body);
  if (failed(traverseNetwork(body, [&](Operation *op, RewriterBase &rewriter) {
        if (isa<NestingOpInterface>(op))
          return foldNestedNets(op, limit);
        Location loc = op->getLoc();
        return report(loc, simplify(op, limit, rewriter));
      })))
    return failure();
  eraseDeadNodes(body);
  return success();
}

static LogicalResult fold(func::FuncOp network, FoldingLimit limit) {
  PassLog log("net-fold-constants", network.getLoc());
  limit.findWeights(network.front());
  if (failed(foldNet(network.front(), limit)))
    return failure();
  updateSignature(network);
  return success();
}

LogicalResult net::foldConstants(func::FuncOp network) {
  return fold(network, {.allowsMany = false});
}

LogicalResult net::foldAllConstants(func::FuncOp network) {
  return fold(network, {.allowsMany = true});
}
