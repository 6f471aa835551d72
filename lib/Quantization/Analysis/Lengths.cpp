//===- Lengths.cpp - The ranges that depend on an open length -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A sum over tokens grows with their number, and probabilities over tokens
// shrink. What is computed from either follows that trend, until a
// normalization or a bounded function ends it, or until the two cancel, as they
// do in the second product of attention.

#include "Analysis/Lengths.h"

#include "Analysis/Roles.h"
#include "Analysis/ShapeProbe.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Reasons = DenseMap<Operation *, StringRef>;

namespace {
/// Tells how a range changes with the length. Where two trends meet in a sum,
/// the one that is listed later prevails.
enum class Trend : uint8_t {
  None,
  /// A mean over tokens is bounded, but its spread narrows with their number.
  Narrows,
  Shrinks,
  Grows,
};
} // namespace

static Trend invert(Trend trend) {
  if (trend < Trend::Shrinks)
    return trend;
  return trend == Trend::Grows ? Trend::Shrinks : Trend::Grows;
}

static Trend multiply(Trend a, Trend b) {
  return a >= Trend::Shrinks && b == invert(a) ? Trend::Narrows
                                               : std::max(a, b);
}

static bool multipliesTensors(Operation *op) {
  return isa<MatMulOp>(op) &&
         llvm::none_of(op->getOperands().take_front(2), isConstant);
}

namespace {
class TrendFinder {
public:
  TrendFinder(const QuantizeState &state, bool hasOpenLength)
      : state(state), hasOpenLength(hasOpenLength),
        shorter(state.getNetwork(), kLength, kLength),
        longer(state.getNetwork(), 2 * kLength, 2 * kLength) {}

  Reasons run(ArrayRef<Operation *> ops) {
    for (Operation *op : ops) {
      if (op->hasTrait<OpTrait::IsTerminator>())
        leaveNet(op);
      else if (isNode(op) && !isa<NestingOpInterface>(op) &&
               op->getNumResults() != 0 && isF32Tensor(op->getResult(0)))
        visit(op);
    }
    addScores(ops);
    return std::move(reasons);
  }

private:
  /// Most strides and window sizes divide this length.
  static constexpr int64_t kLength = 256;

  bool isOpen(Value value, int64_t axis) const {
    int64_t a = shorter.getShape(value)[axis];
    int64_t b = longer.getShape(value)[axis];
    return isDynamic(a) || isDynamic(b) ? hasOpenLength : a != b;
  }

  Trend get(Value value) const { return trends.lookup(getOrigin(value)); }

  Trend getStrongest(Operation *op) const {
    Trend trend = Trend::None;
    for (Value operand : op->getOperands())
      trend = std::max(trend, get(operand));
    return trend;
  }

  void leaveNet(Operation *terminator) {
    ResultRange results = terminator->getParentOp()->getResults();
    for (auto [yielded, result] : llvm::zip(
             terminator->getOperands().take_back(results.size()), results))
      trends[result] = std::max(trends.lookup(result), get(yielded));
  }

  Trend followReduction(ReduceOp op) const {
    Value input = op.getInput();
    Trend trend = get(input);
    if (llvm::none_of(op.getAxes(),
                      [&](int64_t axis) { return isOpen(input, axis); }))
      return trend;
    if (op.getKind() == ReduceKind::Sum)
      return multiply(trend, Trend::Grows);
    // Pixels are so many that their mean has settled at any size.
    bool averagesTokens = op.getKind() == ReduceKind::Mean &&
                          getTensorType(input).getRank() <= 3 &&
                          !llvm::is_contained(op.getAxes(), 2);
    return averagesTokens ? std::max(trend, Trend::Narrows) : trend;
  }

  Trend followProduct(Operation *op) const {
    Value left = op->getOperand(0);
    Trend trend = multiply(get(left), get(op->getOperand(1)));
    if (!multipliesTensors(op) ||
        !isOpen(left, getTensorType(left).getRank() - 1))
      return trend;
    return trend == Trend::Shrinks ? Trend::None : Trend::Grows;
  }

  Trend follow(Operation *op) const {
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      return isOpen(softmax.getInput(), softmax.getAxisAttr().getInt())
                 ? Trend::Shrinks
                 : Trend::None;
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return followReduction(reduce);
    if (auto sums = dyn_cast<CumSumOp>(op);
        sums && isOpen(sums.getInput(), sums.getAxisAttr().getInt()))
      return multiply(get(sums.getInput()), Trend::Grows);
    if (isa<MatMulOp, MulOp>(op))
      return followProduct(op);
    if (isa<DivOp>(op) && !isConstant(op->getOperand(1))) {
      Trend dividend = get(op->getOperand(0));
      // The divisor of a growing sum is taken to be its count or its norm.
      return dividend == Trend::Grows
                 ? Trend::Narrows
                 : multiply(dividend, invert(get(op->getOperand(1))));
    }
    if (isa<ReciprocalOp>(op) ||
        (isa<PowOp>(op) && getSplat(op->getOperand(1)).value_or(0) < 0))
      return invert(get(op->getOperand(0)));
    return boundsResult(op) ? Trend::None : getStrongest(op);
  }

  /// Whether `op` can multiply integers and leave its result unrounded.
  bool mayReturnFloats(Operation *op) const {
    const Target::OpSupport *support =
        state.getTarget().find(op->getName().getStringRef());
    return support && support->floatResult != Target::FloatResult::Never;
  }

  void visit(Operation *op) {
    static constexpr StringRef kReasons[] = {
        "", "a mean over an open length has no range that samples can tell",
        "probabilities over an open length may round to zero",
        "a sum over an open length may outgrow the range of the samples"};
    Value result = op->getResult(0);
    Trend trend = follow(op);
    // A mean that is broadcast over the tokens again is only a small part of
    // the result, and so does not set its range.
    if (trend == Trend::Narrows)
      for (int64_t axis = 1; axis < getTensorType(result).getRank(); ++axis)
        if (isOpen(result, axis))
          trend = Trend::None;
    trends[result] = trend;
    Trend rounded = getStrongest(op);
    if (rounded == Trend::None && !mayReturnFloats(op))
      rounded = trend;
    if (rounded != Trend::None)
      reasons[op] = kReasons[static_cast<size_t>(rounded)];
  }

  /// Keeps the scores of attention in float if its probabilities are. The
  /// product for the scores alone would gain less on integers than its casts
  /// cost.
  void addScores(ArrayRef<Operation *> ops) {
    DenseSet<Value> sources;
    for (Operation *op : llvm::reverse(ops)) {
      if (multipliesTensors(op) && get(op->getOperand(0)) == Trend::Shrinks)
        sources.insert(getOrigin(op->getOperand(0)));
      if (op->getNumResults() != 1 || !sources.contains(op->getResult(0)) ||
          !isF32Tensor(op->getResult(0)))
        continue;
      if (multipliesTensors(op))
        reasons.try_emplace(op, "it makes the scores of attention over an open "
                                "length");
      else if (!isa<WeightedOpInterface>(op))
        sources.insert_range(llvm::map_range(op->getOperands(), getOrigin));
    }
  }

  const QuantizeState &state;
  /// Whether an input has an open extent besides its first.
  bool hasOpenLength;
  ShapeProbe shorter, longer;
  DenseMap<Value, Trend> trends;
  Reasons reasons;
};
} // namespace

Reasons quantopt::findLengthBoundNodes(const QuantizeState &state) {
  bool isAnyOpen = false;
  bool hasOpenLength = false;
  for (const InputSpec &input : getInputSpecs(state.getNetwork()))
    for (auto [axis, extent] : llvm::enumerate(input.shape)) {
      isAnyOpen |= isDynamic(extent);
      hasOpenLength |= isDynamic(extent) && axis != 0;
    }
  SmallVector<Operation *> ops = getAllOps(state.getNetwork().front());
  if (!isAnyOpen || llvm::none_of(ops, [](Operation *op) {
        return isa<CumSumOp, ReduceOp, SoftmaxOp>(op) || multipliesTensors(op);
      }))
    return Reasons();
  return TrendFinder(state, hasOpenLength).run(ops);
}
