//===- Work.cpp - What a runtime on a CPU does for each op ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
// This follows the kernels and the layouts of ONNX Runtime. Other runtimes
// differ mostly in the prices.

#include "Analysis/Work.h"

#include "Analysis/Roles.h"
#include "Targets/TargetRules.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/GatherIntegers.h"
#include "quantopt/Quantization/QuantizeState.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Kind = WorkKind;
using Order = MemoryOrder;

Work &Work::operator+=(const Work &more) {
  for (auto [amount, extra] : llvm::zip_equal(amounts, more.amounts))
    amount += extra;
  return *this;
}

static bool holdsBytes(Value value) {
  return isQuantized(value.getType()) &&
         getQuantParams(value.getType()).type.bits <= 8;
}

/// The kernels take unsigned activations. A runtime converts signed ones, but
/// only for a single reader.
static bool becomesUnsignedBytes(Value value) {
  if (!holdsBytes(value))
    return false;
  if (!getQuantParams(value.getType()).type.isSigned)
    return true;
  return value.hasOneUse() && (!isa<DequantizeOp>(*value.user_begin()) ||
                               value.user_begin()->hasOneUse());
}

bool quantopt::hasIntegerKernel(Operation *layer) {
  if (!isa<ConvOp, MatMulOp>(layer))
    return false;
  Value weights = layer->getOperand(1);
  if (!becomesUnsignedBytes(layer->getOperand(0)) || !holdsBytes(weights) ||
      (isConstant(weights) &&
       getQuantParams(weights.getType()).type.bits <= 4 && packsWeights(layer)))
    return false;
  Value result = layer->getResult(0);
  // In the file, a cast that alone reads the result looks like the layer's own.
  if (result.hasOneUse() && isa<QuantizeOp>(*result.user_begin()))
    result = result.user_begin()->getResult(0);
  return isa<MatMulOp>(layer) ||
         (becomesUnsignedBytes(result) &&
          getQuantParams(result.getType()).isPerTensor());
}

/// A runtime moves a transpose to the side of a cast that has fewer bytes.
static bool isBesideBytes(Value value) {
  return holdsBytes(value) || value.getDefiningOp<DequantizeOp>();
}

namespace {

class WorkCounter {
public:
  WorkCounter(const SeenShapes &seen, Spelling spelling,
              const QuantizeState &state)
      : seen(seen), target(state.getTarget()),
        isSource(spelling == Spelling::Source) {
    auto notes = state.getModule()->getAttrOfType<DictionaryAttr>(kOnnxAttr);
    hasFixedWeights =
        !isSource || !notes || !notes.contains("overridable_weights");
  }

  void countNet(Block &body, llvm::MapVector<Operation *, Work> &counts) {
    for (Operation &op : body.without_terminator()) {
      if (isa<NestingOpInterface>(op)) {
        countNet(chooseNet(&op), counts);
      } else if (isa<ObserveOp, RoundDynamicOp>(op) ||
                 (isSource && isAdapter(&op))) {
        orders[op.getResult(0)] = orders.lookup(op.getOperand(0));
      } else if (op.getNumResults() != 0 &&
                 !llvm::all_of(op.getOperands(), isConstant)) {
        Work work;
        countOp(&op, work);
        work.order = orders.lookup(op.getResult(0));
        counts[&op] = work;
      }
    }
  }

private:
  Shape getShape(Value value) const { return getSeenShape(value, seen); }
  double count(Value value) const { return countElements(value, seen); }

  /// Of the branches, the one that the run took.
  Block &chooseNet(Operation *holder) const {
    SmallVector<Block *, 2> nets = getNestedNets(holder);
    const auto *taken = llvm::find_if(nets, [&](Block *net) {
      return llvm::any_of(*net, [&](Operation &op) {
        return op.getNumResults() != 0 &&
               seen.contains(getTensorName(op.getResult(0)));
      });
    });
    return *(taken == nets.end() ? nets.front() : *taken);
  }

  /// Adds the casts that keep a quantized op in float, or a dynamic one on
  /// integers.
  Order countWeighted(Operation *op, Work &work) const {
    Value input = op->getOperand(0);
    Value weights = op->getOperand(1);
    std::optional<QuantParams> params;
    if (!isa<RecurrentOp>(op))
      params = findQuantParams(weights);
    bool roundsInput =
        roundsDynamically(op) ||
        (params && params->granularity.blockSize && isa<MatMulOp>(op));
    bool isFused = hasIntegerKernel(op);
    if (roundsInput) {
      work.add(Kind::Reduce, count(input));
      work.add(Kind::Quantize, count(input));
    } else if (!isFused) {
      bool isExpanded = !isSource && !isQuantized(input.getType()) && params &&
                        decodesAtLoad(target, *params);
      for (auto [operand, isRounded] :
           {std::pair(input, isQuantized(input.getType())),
            std::pair(weights, params.has_value())})
        if (isRounded && !isExpanded) {
          work.add(Kind::Node, 1);
          work.add(Kind::Dequantize, count(operand));
        }
      if (isQuantized(op->getResult(0).getType()))
        work.add(Kind::Quantize, count(op->getResult(0)));
    }
    if (!hasFixedWeights)
      work.add(Kind::FloatElement,
               static_cast<double>(getFusedNames(op).size()) *
                   count(op->getResult(0)));
    return countLayer(op, isFused || roundsInput, hasFixedWeights, seen, work);
  }

  /// The number of pieces in which a broadcast covers the result.
  double countRows(Operation *op, Order order) const {
    Shape result = getShape(op->getResult(0));
    auto axes = llvm::to_vector(llvm::seq(result.size()));
    if (order == Order::ChannelsLast && axes.size() > 2)
      std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
    Shape lhs = expandToRank(getShape(op->getOperand(0)), result.size());
    Shape rhs = expandToRank(getShape(op->getOperand(1)), result.size());
    llvm::erase_if(axes, [&](size_t axis) { return result[axis] == 1; });
    auto getPattern = [&](size_t axis) {
      return std::pair(lhs[axis] == 1, rhs[axis] == 1);
    };
    if (!axes.empty())
      for (auto inner = getPattern(axes.back());
           !axes.empty() && getPattern(axes.back()) == inner;)
        axes.pop_back();
    double rows = 1;
    for (size_t axis : axes)
      rows *= static_cast<double>(result[axis]);
    return rows;
  }

  /// The order that an op without weights can leave its operands in.
  Order chooseOrder(Operation *op) const {
    bool isPointwise = isa<UnaryOpInterface, BinaryOpInterface, ConcatOp,
                           MaxPoolOp, AvgPoolOp, GlobalAvgPoolOp, ResizeOp>(op);
    bool isCast = isa<QuantizeOp, DequantizeOp, RequantizeOp>(op);
    auto has = [&](Order order) {
      return
          [&, order](Value operand) { return orders.lookup(operand) == order; };
    };
    OperandRange data =
        isa<ResizeOp>(op) ? op->getOperands().take_front() : op->getOperands();
    bool poolsFloats =
        isa<MaxPoolOp, AvgPoolOp, GlobalAvgPoolOp, ResizeOp>(op) &&
        !holdsBytes(op->getResult(0));
    if ((isPointwise || isCast) && !poolsFloats &&
        llvm::any_of(data, has(Order::ChannelsLast)))
      return Order::ChannelsLast;
    return isPointwise && llvm::all_of(data, has(Order::Blocked)) &&
                   countSourceOps(op) == 0
               ? Order::Blocked
               : Order::Plain;
  }

  /// The further ops that the source spelled a hard-swish with, which no
  /// runtime fuses.
  double countSourceOps(Operation *op) const {
    size_t merged = isSource && isa<HardSwishOp, HardSigmoidOp>(op)
                        ? getFusedNames(op).size()
                        : 0;
    return merged > 1 ? static_cast<double>(merged) : 0;
  }

  void countUnweighted(Operation *op, Order order, Work &work) const {
    Value result = op->getResult(0);
    bool onBytes = holdsBytes(result);
    double inputs = count(op->getOperand(0));
    double results = count(result);
    if (isa<QuantizeOp, DequantizeOp, RequantizeOp>(op)) {
      work.add(Kind::Dequantize, isa<QuantizeOp>(op) ? 0 : results);
      work.add(Kind::Quantize, isa<DequantizeOp>(op) ? 0 : results);
    } else if (isa<BinaryOpInterface, BatchNormOp>(op)) {
      work.add(onBytes ? Kind::IntegerElement : Kind::FloatElement, results);
      work.add(Kind::Row, isa<BatchNormOp>(op) ? 0 : countRows(op, order));
    } else if (isa<UnaryOpInterface>(op)) {
      bool isPlain =
          isa<AbsOp, ClampOp, HardSigmoidOp, HardSwishOp, LeakyReluOp, NegOp>(
              op);
      work.add(onBytes   ? Kind::Table
               : isPlain ? Kind::FloatElement
                         : Kind::Function,
               results);
      work.add(Kind::FloatElement,
               results *
                   std::max<double>(countSourceOps(op), isa<HardSwishOp>(op)));
    } else if (isa<SoftmaxOp, LayerNormOp>(op)) {
      work.add(isa<SoftmaxOp>(op) ? Kind::Softmax : Kind::Norm, results);
    } else if (isa<ReduceOp, GlobalAvgPoolOp>(op)) {
      work.add(Kind::Reduce, inputs);
    } else if (auto kernel = op->getAttrOfType<DenseI64ArrayAttr>("kernel")) {
      work.add(onBytes ? Kind::IntegerPool : Kind::FloatPool,
               results *
                   static_cast<double>(getNumElements(kernel.asArrayRef())));
    } else if (isa<TransposeOp, DepthToSpaceOp>(op)) {
      work.add(Kind::Transpose, results * (onBytes ? 1 : 4));
    } else if (isa<ResizeOp>(op)) {
      work.add(order == Order::Blocked ? Kind::FloatElement : Kind::Resize,
               results);
    } else if (auto gather = dyn_cast<GatherOp>(op);
               gather && target.gathersPlainIntegers &&
               canGatherIntegers(gather)) {
      // The file gathers the rows and their scales, casts and multiplies.
      double rows = count(gather.getIndices());
      work.add(Kind::Node, 3);
      work.add(Kind::Copy, 4 * (2 * results + rows));
      work.add(Kind::FloatElement, results);
      work.add(Kind::Row, rows);
    } else if (!isa<ReshapeOp, FlattenOp, SqueezeOp, UnsqueezeOp>(op)) {
      work.add(Kind::Copy, results * (onBytes ? 1 : 4));
    }
  }

  /// Each tensor changes its order once, for all readers.
  void countReordering(Value value, Order order, Work &work) {
    Order own = orders.lookup(value);
    if (own == order || isFixed(value) || count(value) == 0 ||
        getTensorType(value).getRank() < 3 ||
        !reordered.insert({value, static_cast<int>(order)}).second)
      return;
    Shape shape = getShape(value);
    for (Order side : {own, order}) {
      if (side == Order::Plain)
        continue;
      work.add(Kind::Node, 1);
      if (shape[1] > 1 && getNumElements(ShapeRef(shape).drop_front(2)) > 1)
        work.add(side == Order::Blocked ? Kind::Reorder : Kind::Transpose,
                 count(value) *
                     (side == Order::Blocked || isBesideBytes(value) ? 1 : 4));
    }
  }

  void countOp(Operation *op, Work &work) {
    if (auto composite = dyn_cast<CompositeOp>(op)) {
      for (Operation &inner : composite.getBody().getOps())
        if (isa<WeightedOpInterface, RecurrentOp>(inner))
          countLayer(&inner,
                     isQuantized(inner.getOperand(0).getType()) ||
                         roundsDynamically(&inner),
                     hasFixedWeights, seen, work);
      work.add(Kind::Function, count(op->getResult(0)));
      return work.add(Kind::Node, 1);
    }
    Order order = Order::Plain;
    if (isa<WeightedOpInterface, RecurrentOp>(op)) {
      order = countWeighted(op, work);
    } else {
      order = chooseOrder(op);
      // A blocked convolution takes these into its last step.
      auto conv = op->getOperand(0).getDefiningOp<ConvOp>();
      if (order == Order::Blocked && conv && conv->hasOneUse() &&
          isa<AddOp, HardSigmoidOp, LeakyReluOp, SigmoidOp, TanhOp>(op)) {
        orders[op->getResult(0)] = order;
        return;
      }
      countUnweighted(op, order, work);
    }
    work.add(Kind::Node, 1);
    orders[op->getResult(0)] = order;
    if (!op->hasTrait<ReadsShapeOnly>())
      for (Value operand : op->getOperands())
        countReordering(skipDynamicRounding(operand), order, work);
  }

  const SeenShapes &seen;
  const Target &target;
  bool isSource, hasFixedWeights;
  DenseMap<Value, Order> orders;
  DenseSet<std::pair<Value, int>> reordered;
};

} // namespace

llvm::MapVector<Operation *, Work>
quantopt::countWork(const QuantizeState &state, func::FuncOp network,
                    const SeenShapes &seen, Spelling spelling) {
  llvm::MapVector<Operation *, Work> counts;
  WorkCounter(seen, spelling, state).countNet(network.front(), counts);
  return counts;
}
