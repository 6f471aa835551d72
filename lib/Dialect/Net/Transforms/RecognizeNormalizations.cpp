//===- RecognizeNormalizations.cpp - Spelled-out norms --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Returns the operands of the commutative `Op` that defines `value`, in both
/// orders.
template <typename Op>
static SmallVector<std::pair<Value, Value>, 2> getOrders(Value value) {
  if (auto op = getPlain<Op>(value))
    return {{op.getLhs(), op.getRhs()}, {op.getRhs(), op.getLhs()}};
  return {};
}

/// Returns the input of the reduction that defines `value`, if that is of this
/// `kind`, reduces exactly `axes`, and keeps them.
static Value matchReduce(Value value, ReduceKind kind, ShapeRef axes) {
  auto reduce = getPlain<ReduceOp>(value);
  return reduce && reduce.getKind() == kind && reduce.getKeepDims() &&
                 reduce.getAxes() == axes
             ? Value(reduce.getInput())
             : nullptr;
}

static Value matchInverse(Value value) {
  if (auto inverse = getPlain<ReciprocalOp>(value))
    return inverse.getInput();
  auto quotient = getPlain<DivOp>(value);
  return quotient && getScalar(quotient.getLhs(), quotient.getRhs()) == 1.0
             ? Value(quotient.getRhs())
             : nullptr;
}

static Value matchPower(Value value, double exponent) {
  if (auto root = getPlain<SqrtOp>(value); root && exponent == 0.5)
    return root.getInput();
  if (auto square = getPlain<MulOp>(value);
      square && exponent == 2 && square.getLhs() == square.getRhs())
    return square.getLhs();
  if (Value inverted = matchInverse(value); inverted && exponent < 0)
    return matchPower(inverted, -exponent);
  auto power = getPlain<PowOp>(value);
  return power && getScalar(power.getRhs(), power.getLhs()) == exponent
             ? Value(power.getLhs())
             : nullptr;
}

/// Returns each pair `(a, b)` for which `value` is `a / b^exponent`.
static SmallVector<std::pair<Value, Value>, 2> matchQuotients(Value value,
                                                              double exponent) {
  SmallVector<std::pair<Value, Value>, 2> ways;
  auto add = [&](Value a, Value b) {
    if (b)
      ways.emplace_back(a, b);
  };
  if (auto quotient = getPlain<DivOp>(value))
    add(quotient.getLhs(), exponent == 1
                               ? Value(quotient.getRhs())
                               : matchPower(quotient.getRhs(), exponent));
  for (auto [a, b] : getOrders<MulOp>(value))
    add(a, exponent == 1 ? matchInverse(b) : matchPower(b, -exponent));
  return ways;
}

/// Returns `x` if `value` is `x - reduce(x)`, and else null.
static Value matchLess(Value value, ReduceKind kind, ShapeRef axes) {
  auto difference = getPlain<SubOp>(value);
  return difference && matchReduce(difference.getRhs(), kind, axes) ==
                           difference.getLhs()
             ? Value(difference.getLhs())
             : nullptr;
}

/// Whether `value` is known to be finite. An attention mask may hold
/// infinities.
static bool isFinite(Value value, unsigned depth = 8) {
  if (Tensor constant = getConstant(value))
    return llvm::all_of(constant.toVector<float>(),
                        [](float each) { return std::isfinite(each); });
  Operation *op = value.getDefiningOp();
  return isa_and_nonnull<WeightedOpInterface>(op) ||
         (isa_and_nonnull<AddOp, MulOp, ReshapeOp, TransposeOp>(op) &&
          depth > 0 && llvm::all_of(op->getOperands(), [&](Value operand) {
            return isFinite(operand, depth - 1);
          }));
}

/// Whether each row of `scores` has a finite element.
static bool hasOpenRows(Value scores) {
  for (auto [products, mask] : getOrders<AddOp>(scores)) {
    Tensor terms = getConstant(mask);
    if (!terms || terms.getRank() == 0 || !isFinite(products))
      continue;
    ArrayRef<float> rest = terms.getValues<float>();
    for (int64_t width = terms.getShape().back(); !rest.empty();
         rest = rest.drop_front(width))
      if (!std::isfinite(*llvm::max_element(rest.take_front(width))))
        return false;
    return true;
  }
  return isFinite(scores);
}

namespace {
/// Stands for `mean(deviation^2) + epsilon`, along the last axes.
struct Variance {
  Value deviation;
  double epsilon = 0;
  Shape axes;

  static Variance match(Value value) {
    for (auto [mean, term] : getOrders<AddOp>(value)) {
      std::optional<double> epsilon = getScalar(term, mean);
      auto reduce = getPlain<ReduceOp>(mean);
      if (!reduce || !(epsilon >= 0.0) || !std::isfinite(*epsilon))
        continue;
      RankedTensorType type = reduce.getInput().getType();
      int64_t count = std::ssize(reduce.getAxes());
      Shape axes =
          llvm::to_vector<6>(llvm::seq(type.getRank() - count, type.getRank()));
      if (count == 1 || (count > 1 && getNumElements(type.getShape()) > 0))
        return {matchPower(matchReduce(mean, ReduceKind::Mean, axes), 2),
                *epsilon, axes};
    }
    return {};
  }
};

/// Matches the expression that ends in one op. Unlike that of an activation,
/// the expression may share ops with other readers, and those ops stay.
class Matcher {
public:
  Matcher(Operation *root, RewriterBase &rewriter)
      : root(root), rewriter(rewriter), result(root->getResult(0)),
        last(getTensorType(result).getRank() - 1) {}

  bool rewrite() {
    return mergeReductions() || rewriteMean() || rewriteSoftmax() ||
           dropGuard() || rewriteNorm() || rewriteFoldedNorm();
  }

private:
  /// Merges two reductions in a row, since TOSA reduces one axis at a time.
  bool mergeReductions() {
    auto outer = dyn_cast<ReduceOp>(root);
    auto inner = outer ? getPlain<ReduceOp>(outer.getInput()) : nullptr;
    if (!inner || inner.getKind() != outer.getKind() || !inner.getKeepDims() ||
        !inner->hasOneUse() ||
        llvm::any_of(inner.getAxes(),
                     [&](int64_t axis) {
                       return llvm::is_contained(outer.getAxes(), axis);
                     }) ||
        !outer.getKeepDims())
      return false;
    Shape axes(inner.getAxes());
    llvm::append_range(axes, outer.getAxes());
    llvm::sort(axes);
    return replaceByReduce(inner, outer.getKind(), axes);
  }

  bool rewriteMean() {
    SmallVector<std::pair<Value, Value>, 2> ways = getOrders<MulOp>(result);
    if (auto quotient = getPlain<DivOp>(result))
      ways.emplace_back(quotient.getLhs(), quotient.getRhs());
    for (auto [total, constant] : ways) {
      auto sum = getPlain<ReduceOp>(total);
      std::optional<double> scalar = getScalar(constant, total);
      if (!sum || sum.getKind() != ReduceKind::Sum || !scalar)
        continue;
      Shape extents;
      for (int64_t axis : sum.getAxes())
        extents.push_back(sum.getInput().getType().getDimSize(axis));
      auto count = static_cast<double>(getNumElements(extents));
      if (std::abs((isa<DivOp>(root) ? count / *scalar : count * *scalar) - 1) <
          2e-5)
        return replaceByReduce(sum, ReduceKind::Mean, sum.getAxes());
    }
    return false;
  }

  bool replaceByReduce(ReduceOp like, ReduceKind kind, ShapeRef axes) {
    return replace(ReduceOp::create(rewriter, root->getLoc(), result.getType(),
                                    like.getInput(), kind, axes,
                                    like.getKeepDims(), nullptr, nullptr));
  }

  bool rewriteSoftmax() {
    for (auto [powers, sum] : matchQuotients(result, 1)) {
      auto exp = getPlain<ExpOp>(powers);
      auto reduce = getPlain<ReduceOp>(sum);
      if (!exp || !reduce || reduce.getAxes().empty() ||
          matchReduce(sum, ReduceKind::Sum, reduce.getAxes().front()) != powers)
        continue;
      int64_t axis = reduce.getAxes().front();
      Value input = matchLess(exp.getInput(), ReduceKind::Max, axis);
      return replace(SoftmaxOp::create(rewriter, root->getLoc(),
                                       result.getType(),
                                       input ? input : Value(exp.getInput()),
                                       axis, /*log=*/false, nullptr, nullptr));
    }
    return false;
  }

  /// Removes PyTorch's guard from a softmax that does not need it. The guard
  /// zeroes a row whose scores are all minus infinity. Its ONNX form tests the
  /// result for NaNs instead.
  bool dropGuard() {
    auto guard = dyn_cast<SelectOp>(root);
    auto softmax = guard ? getPlain<SoftmaxOp>(guard.getOtherwise()) : nullptr;
    if (!softmax || softmax.getAxisAttr().getInt() != last ||
        softmax.getType() != guard.getType())
      return false;
    auto isNaN = getPlain<CompareOp>(guard.getCondition());
    auto isMasked = getPlain<CompareOp>(
        matchReduce(guard.getCondition(), ReduceKind::Min, last));
    bool isGuard =
        isNaN ? isNaN.getPredicate() == Predicate::NotEqual &&
                    llvm::count(isNaN.getOperands(), softmax.getResult()) == 2
              : isMasked && isMasked.getPredicate() == Predicate::Equal &&
                    isMasked.getLhs() == softmax.getInput() &&
                    getSplat(isMasked.getRhs()) == -HUGE_VAL;
    if (!isGuard || !hasOpenRows(softmax.getInput()))
      return false;
    return replace(rewriter.clone(*softmax));
  }

  bool rewriteNorm() {
    for (auto [numerator, square] : matchQuotients(result, 0.5)) {
      Variance variance = Variance::match(square);
      if (!variance.deviation)
        continue;
      if (Value x = matchLess(numerator, ReduceKind::Mean, variance.axes);
          x &&
          x == matchLess(variance.deviation, ReduceKind::Mean, variance.axes))
        return replaceByNorm(x, {}, variance, /*isRms=*/false);
      if (numerator == variance.deviation)
        return replaceByNorm(numerator, {}, variance, /*isRms=*/true);
    }
    return false;
  }

  /// Rewrites TensorFlow's `x * gain + (offset - mean * gain)`, with
  /// `gain = scale / sqrt(variance)`.
  bool rewriteFoldedNorm() {
    for (auto [scaled, shift] : getOrders<AddOp>(result))
      for (auto [x, gain] : getOrders<MulOp>(scaled))
        for (auto [scale, square] : matchQuotients(gain, 0.5)) {
          Variance variance = Variance::match(square);
          auto difference = getPlain<SubOp>(shift);
          if (!difference || variance.axes.size() != 1 ||
              matchLess(variance.deviation, ReduceKind::Mean, last) != x)
            continue;
          for (auto [mean, factor] : getOrders<MulOp>(difference.getRhs()))
            if (factor == gain &&
                matchReduce(mean, ReduceKind::Mean, last) == x &&
                isPerColumn(scale, x) && isPerColumn(difference.getLhs(), x))
              return replaceByNorm(x, {scale, difference.getLhs()}, variance,
                                   /*isRms=*/false);
        }
    return false;
  }

  static bool isPerColumn(Value constant, Value x) {
    RankedTensorType type = getTensorType(constant);
    return isConstant(constant) && type.getRank() >= 1 &&
           type.getRank() <= getTensorType(x).getRank() &&
           type.getNumElements() == type.getShape().back() &&
           type.getNumElements() == getTensorType(x).getShape().back();
  }

  bool replaceByNorm(Value x, ArrayRef<Value> constants,
                     const Variance &variance, bool isRms) {
    SmallVector<Value> parameters;
    for (Value constant : constants) {
      Tensor values = getConstant(constant);
      parameters.push_back(createConstant(
          rewriter, constant.getLoc(), values.reshape(values.getNumElements()),
          getNodeName(root)));
    }
    RankedTensorType type = getTensorType(result);
    bool isMerged = variance.axes.size() > 1;
    if (isMerged) {
      Shape rows(type.getShape().drop_back(variance.axes.size()));
      rows.push_back(
          getNumElements(type.getShape().take_back(variance.axes.size())));
      x = createReshape(x, rows);
    }
    Value norm = LayerNormOp::create(
        rewriter, root->getLoc(), isMerged ? x.getType() : type, x, parameters,
        APFloat(static_cast<float>(variance.epsilon)), isRms, nullptr, nullptr);
    return replace((isMerged ? createReshape(norm, type.getShape()) : norm)
                       .getDefiningOp());
  }

  Value createReshape(Value input, ShapeRef shape) {
    Value extents =
        createConstant(rewriter, root->getLoc(), Tensor::vectorOf(shape));
    return ReshapeOp::create(rewriter, root->getLoc(),
                             getTensorType(input).clone(shape), input, extents,
                             /*allow_zero=*/false, nullptr, nullptr);
  }

  bool replace(Operation *replacement) {
    noteRecognized(root, replacement);
    root->replaceAllUsesWith(replacement);
    llvm::SmallSetVector<Operation *, 8> unread;
    for (unread.insert(root); !unread.empty();) {
      Operation *op = unread.pop_back_val();
      if (!op->use_empty() || !isa<NodeOpInterface>(op))
        continue;
      for (Value operand : op->getOperands())
        if (Operation *producer = operand.getDefiningOp())
          unread.insert(producer);
      inheritNames(replacement, op);
      rewriter.eraseOp(op);
    }
    return true;
  }

  Operation *root;
  RewriterBase &rewriter;
  Value result;
  int64_t last;
};
} // namespace

void net::recognizeNormalizations(func::FuncOp network) {
  PassLog log("net-recognize-normalizations", network.getLoc());
  rewriteNodes(network.front(), [](Operation *node, RewriterBase &rewriter) {
    if (isa<NodeOpInterface>(node) && isF32Tensor(node->getResult(0)))
      Matcher(node, rewriter).rewrite();
  });
}
