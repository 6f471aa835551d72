//===- ElementWork.cpp - The kernels of ops without weights ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/KernelWork.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Kind = WorkKind;
using Order = MemoryOrder;

namespace {

/// Counts the kernel of one op. A kernel covers its result in *rows*, which are
/// contiguous in all its tensors, and each of which takes time to start.
class ElementCounter {
public:
  ElementCounter(Operation *op, Order order, const SeenShapes &seen, Work &work)
      : op(op), order(order), seen(seen), work(work),
        results(countElements(op->getResult(0), seen)),
        onBytes(holdsBytes(op->getResult(0))) {}

  void count() {
    llvm::TypeSwitch<Operation *>(op)
        .Case<QuantizeOp, DequantizeOp, RequantizeOp>([&](auto) {
          work.add(Kind::Dequantize, isa<QuantizeOp>(op) ? 0 : results);
          work.add(Kind::Quantize, isa<DequantizeOp>(op) ? 0 : results);
        })
        .Case<BinaryOpInterface, CompareOp>([&](auto) { countBinary(); })
        .Case([&](UnaryOpInterface) { countUnary(); })
        .Case<BatchNormOp, CastOp>(
            [&](auto) { work.add(Kind::FloatElement, results); })
        .Case<LayerNormOp, ResizeOp, SoftmaxOp, TransposeOp>(
            [&](auto typed) { countOp(typed); })
        .Case<ReduceOp, GlobalAvgPoolOp>([&](auto) {
          work.add(Kind::Reduce, countElements(op->getOperand(0), seen));
        })
        .Case<MaxPoolOp, AvgPoolOp>(
            [&](auto pool) { countPool(pool.getKernel()); })
        .Case<ConcatOp, ExpandOp, GatherOp, PadOp, SliceOp, TileOp>(
            [&](auto) { countCopy(); })
        .Case<ArgMaxOp, CumSumOp, DepthToSpaceOp, GatherElementsOp,
              GridSampleOp, NonMaxSuppressionOp, NonZeroOp, SelectOp, TopKOp>(
            [&](auto) { countOneByOne(); })
        .Case<FlattenOp, ReshapeOp, SqueezeOp, UnsqueezeOp>([](auto) {})
        .Default([&](auto) { work.add(Kind::Copy, countBytes()); });
  }

private:
  double countBytes() const { return results * (onBytes ? 1 : 4); }

  /// Returns the extents of `value` in the order in which memory holds them.
  Shape getStoredShape(Value value) const {
    Shape shape = getSeenShape(value, seen);
    size_t rank = getTensorType(op->getResult(0)).getRank();
    if (shape.size() < rank)
      shape = expandToRank(shape, rank);
    if (order == Order::ChannelsLast && shape.size() > 2)
      std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    return shape;
  }

  /// Returns the number of pieces in which a broadcast covers the result.
  double countBroadcastRows() const {
    Shape result = getStoredShape(op->getResult(0));
    Shape lhs = getStoredShape(op->getOperand(0));
    Shape rhs = getStoredShape(op->getOperand(1));
    auto axes = llvm::to_vector(llvm::seq(result.size()));
    // The runtime stops at a last axis of one element, if one side is a scalar.
    bool isScalar = getNumElements(lhs) == 1 || getNumElements(rhs) == 1;
    if (isScalar && !result.empty() && result.back() == 1 &&
        getTensorType(op->getOperand(0)).getRank() != 0 &&
        getTensorType(op->getOperand(1)).getRank() != 0)
      return results;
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

  void countBinary() {
    // A kernel on bytes prepares its scales again for each row.
    constexpr double kRowsOnBytes = 3;
    double rows = order == Order::Blocked ? 1 : countBroadcastRows();
    work.add(Kind::Row, rows * (onBytes ? kRowsOnBytes : 1));
    // One `FloatElement` is the traffic of a unary op: one read and one write.
    double reads = countElements(op->getOperand(0), seen) +
                   countElements(op->getOperand(1), seen);
    if (onBytes)
      work.add(Kind::IntegerElement, results * (isa<MulOp>(op) ? 2 : 1));
    else
      work.add(Kind::FloatElement, (results + reads) / 2);
    if (isa<PowOp>(op))
      work.add(Kind::Sigmoid, results);
    if (isa<ModOp, PReluOp, RemOp>(op))
      work.add(Kind::Scalar, 2 * results);
  }

  void countUnary() {
    // One call of the C library takes about this many scalar operations.
    constexpr double kCallSteps = 2;
    constexpr double kSoftplusSteps = 20;
    if (onBytes)
      return work.add(Kind::Table, results);
    if (isa<AbsOp, CeilOp, ClampOp, FloorOp, HardSigmoidOp, NegOp, SignOp>(op))
      return work.add(Kind::FloatElement, results);
    if (isa<HardSwishOp, LeakyReluOp, ReciprocalOp, SqrtOp>(op))
      return work.add(Kind::FloatElement, 2 * results);
    if (isa<SiluOp>(op))
      return work.add(Kind::Silu, results);
    if (isa<ExpOp, SigmoidOp, TanhOp>(op))
      return work.add(Kind::Sigmoid, results);
    work.add(Kind::Function, results);
    if (!isa<ErfOp, GeluOp>(op))
      work.add(Kind::Scalar,
               results *
                   (isa<MishOp, SoftplusOp>(op) ? kSoftplusSteps : kCallSteps));
  }

  double countRowsAlong(int64_t axis) const {
    int64_t length = getSeenShape(op->getResult(0), seen)[axis];
    return results / static_cast<double>(std::max<int64_t>(length, 1));
  }

  void countOp(LayerNormOp norm) {
    work.add(Kind::Norm, results);
    work.add(Kind::Row, 2 * countRowsAlong(norm.getType().getRank() - 1));
  }

  void countOp(SoftmaxOp softmax) {
    int64_t axis = softmax.getAxisAttr().getInt();
    int64_t last =
        order == Order::ChannelsLast ? 1 : softmax.getType().getRank() - 1;
    work.add(Kind::Softmax, results);
    work.add(Kind::Row, 3 * countRowsAlong(axis));
    if (axis == last)
      return;
    // The kernel swaps any other axis with the last, and back. The swap is fast
    // only if the two axes are neighbours.
    constexpr double kSwapSteps = 4;
    work.add(Kind::Transpose, 2 * countBytes());
    work.add(Kind::Scalar, axis == last - 1 ? 0 : 2 * kSwapSteps * results);
  }

  void countOp(ResizeOp resize) {
    bool isNearest = resize.getMode() == ResizeMode::Nearest;
    bool doubles = results == 4 * countElements(resize.getInput(), seen);
    if (order == Order::Blocked)
      work.add(Kind::FloatElement, results * (isNearest ? 1 : 4));
    else if (order == Order::Plain && isNearest && doubles)
      work.add(Kind::FloatElement, results);
    else if (order == Order::Plain)
      work.add(Kind::Resize, results * (isNearest ? 1 : 2));
    else
      work.add(Kind::Resize, results / (isNearest || onBytes ? 1 : 2));
  }

  void countOp(TransposeOp transpose) {
    // The axes of one element move nothing.
    Shape input = getSeenShape(transpose.getInput(), seen);
    Shape stored = getStoredShape(transpose.getInput());
    Shape axes;
    for (int64_t axis : transpose.getPermutation()) {
      if (input[axis] == 1)
        continue;
      if (order == Order::ChannelsLast && axis != 0)
        axis = axis == 1 ? std::ssize(input) - 1 : axis - 1;
      axes.push_back(axis);
    }
    Shape sorted = axes;
    llvm::sort(sorted);
    double length = 1;
    while (!axes.empty() && axes.back() == sorted.back()) {
      length *= static_cast<double>(stored[axes.pop_back_val()]);
      sorted.pop_back();
    }
    if (length > 1 || axes.empty()) {
      work.add(Kind::Copy, countBytes());
      return work.add(Kind::Row, results / length);
    }
    work.add(Kind::Transpose, countBytes());
    // Only a transpose that moves a single axis has a fast kernel.
    if (llvm::none_of(axes, [&](int64_t moved) {
          Shape rest = axes;
          llvm::erase(rest, moved);
          return llvm::is_sorted(rest);
        }))
      work.add(Kind::Scalar, results);
  }

  void countPool(ShapeRef kernel) {
    bool hasVectors = order == Order::Blocked ||
                      (order == Order::ChannelsLast && isa<MaxPoolOp>(op));
    double taps = results * static_cast<double>(getNumElements(kernel));
    work.add(hasVectors       ? Kind::VectorPool
             : poolsBytes(op) ? Kind::IntegerPool
                              : Kind::FloatPool,
             taps);
    if (hasVectors)
      work.add(Kind::Copy, countElements(op->getOperand(0), seen) * 2);
    else if (isa<AvgPoolOp>(op) && !onBytes)
      work.add(Kind::Scalar, taps / 4);
  }

  void countCopy() {
    work.add(Kind::Copy, countBytes());
    Shape input = getStoredShape(op->getOperand(0));
    Shape result = getStoredShape(op->getResult(0));
    // A row ends with the last axis that the op changes.
    double length = 1;
    for (auto [from, to] :
         llvm::zip(llvm::reverse(input), llvm::reverse(result))) {
      auto slice = dyn_cast<SliceOp>(op);
      bool skips = isa<GatherOp>(op) || (slice && slice.getSteps());
      if (from == to || !skips)
        length *= static_cast<double>(std::min(from, to));
      if (from != to)
        break;
    }
    if (length > 1)
      work.add(Kind::Row, results / length);
    else
      work.add(Kind::Scalar, results);
  }

  void countOneByOne() {
    double elements = results;
    for (Value operand : op->getOperands())
      elements = std::max(elements, countElements(operand, seen));
    work.add(Kind::Copy, countBytes());
    work.add(Kind::Scalar, 2 * elements);
  }

  Operation *op;
  Order order;
  const SeenShapes &seen;
  Work &work;
  double results;
  bool onBytes;
};

} // namespace

bool quantopt::followsFloatConv(Operation *op) {
  Operation *before = op->getOperand(0).getDefiningOp();
  while (isa_and_nonnull<UnaryOpInterface>(before))
    before = before->getOperand(0).getDefiningOp();
  return isa_and_nonnull<ConvOp>(before) && isF32Tensor(before->getOperand(0));
}

bool quantopt::poolsBytes(Operation *op) {
  // The runtime moves a cast from after a max pool to before it. The exported
  // file prevents that move only after a float convolution.
  return holdsBytes(op->getResult(0)) ||
         (isa<MaxPoolOp>(op) && op->hasOneUse() &&
          isa<QuantizeOp>(*op->user_begin()) &&
          holdsBytes(op->user_begin()->getResult(0)) && !followsFloatConv(op));
}

void quantopt::countUnweighted(Operation *op, Order order,
                               const SeenShapes &seen, Work &work) {
  if (countElements(op->getResult(0), seen) != 0)
    ElementCounter(op, order, seen, work).count();
}

void quantopt::countSpelledOut(Operation *op, const SeenShapes &seen,
                               Work &work) {
  double results = countElements(op->getResult(0), seen);
  auto addPasses = [&](double passes) {
    work.add(Kind::Node, passes);
    work.add(Kind::FloatElement, passes * results);
  };
  if (isa<GeluOp>(op)) {
    // A division, a sum and two products stand around the error function.
    addPasses(4);
    work.add(Kind::Function, results);
  } else if (isa<LayerNormOp>(op)) {
    // Four ops broadcast along the rows, two take means, and one squares.
    double rows =
        results / static_cast<double>(std::max<int64_t>(
                      getSeenShape(op->getResult(0), seen).back(), 1));
    addPasses(4);
    work.add(Kind::Node, 4);
    work.add(Kind::Row, 5 * rows);
    work.add(Kind::Reduce, 2 * results);
    work.add(Kind::Sigmoid, results);
  } else {
    work.add(Kind::FloatElement, results);
    addPasses(static_cast<double>(getFusedNames(op).size()));
  }
}
