//===- RecognizeActivations.cpp - Decomposed forms ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// Exporters write constants such as 1/6 to five or six digits.
static bool isNear(double value, double expected) {
  return std::abs(value - expected) <= 2e-5 * std::abs(expected);
}

namespace {

/// Describes a binary op of a tensor and a constant scalar that does not
/// broadcast the tensor.
struct ScalarOp {
  Value tensor;
  double scalar;

  static std::optional<ScalarOp> match(Operation *op) {
    bool commutes = isa<AddOp, MulOp, MinOp, MaxOp>(op);
    if (!isa<BinaryOpInterface>(op) || op->hasAttr("clamp"))
      return std::nullopt;
    for (unsigned side = 0; side <= (commutes ? 1 : 0); ++side) {
      Value tensor = op->getOperand(side);
      if (auto scalar = getScalar(op->getOperand(1 - side), tensor))
        return ScalarOp{tensor, *scalar};
    }
    return std::nullopt;
  }
};

/// Stands for `factor * x + term`.
struct Affine {
  Value x;
  double factor = 1;
  double term = 0;

  bool is(double expectedFactor, double expectedTerm) const {
    return isNear(factor, expectedFactor) && isNear(term, expectedTerm);
  }
};

/// Matches the expression that ends in one op. The ops inside the expression
/// must have no other readers, so that all of them can be erased.
class Matcher {
public:
  Matcher(Operation *root, RewriterBase &rewriter)
      : root(root), rewriter(rewriter) {}

  void rewrite() {
    if (isa<MulOp, DivOp>(root))
      return rewriteProduct();
    if (auto clamp = dyn_cast<ClampOp>(root))
      return rewriteClamp(clamp.getInput(), toClamp(clamp.getBoundsAttr()));
    if (auto select = dyn_cast<SelectOp>(root))
      return rewriteSelect(select);
    if (isa<AddOp>(root) && !root->hasAttr("clamp"))
      return rewriteSumOfSides();
    std::optional<ScalarOp> with = ScalarOp::match(root);
    if (with && std::isnan(with->scalar))
      return;
    auto scalar = static_cast<float>(with ? with->scalar : 0);
    if (with && isa<MaxOp>(root))
      return rewriteClamp(with->tensor, {scalar, kInfinity});
    if (with && isa<MinOp>(root))
      return rewriteClamp(with->tensor, {-kInfinity, scalar});
    if (with && isa<PReluOp>(root))
      return replace<LeakyReluOp>(with->tensor, {getFloat("alpha", scalar)});
    if (isa<MaxOp>(root))
      rewriteMaxOfSlopes();
  }

private:
  /// Steps into the op that defines `value`, if nothing else reads it.
  template <typename Op>
  Op enter(Value value) {
    auto op = getPlain<Op>(value);
    if (!op || !value.hasOneUse())
      return nullptr;
    inside.push_back(op);
    return op;
  }

  /// Peels off scalar arithmetic until it reaches `stop`, or can go no further.
  Affine matchAffine(Value value, Value stop = {}) {
    constexpr int kMaxSteps = 3;
    Affine affine{value};
    for (int step = 0; step < kMaxSteps && affine.x != stop; ++step) {
      Operation *op = affine.x.getDefiningOp();
      if (!isa_and_nonnull<AddOp, SubOp, MulOp, DivOp>(op))
        break;
      std::optional<ScalarOp> with = ScalarOp::match(op);
      if (!with || !enter<BinaryOpInterface>(affine.x))
        break;
      if (isa<AddOp, SubOp>(op))
        affine.term +=
            affine.factor * (isa<AddOp>(op) ? with->scalar : -with->scalar);
      else
        affine.factor *= isa<MulOp>(op) ? with->scalar : 1 / with->scalar;
      affine.x = with->tensor;
    }
    return affine;
  }

  /// Splits the product `op` into a coefficient and tensors.
  void collectFactors(Operation *op, double &coefficient,
                      SmallVectorImpl<Value> &factors, bool mayFork) {
    SmallVector<Value, 2> operands(op->getOperands());
    if (std::optional<ScalarOp> with = ScalarOp::match(op)) {
      coefficient *= isa<MulOp>(op) ? with->scalar : 1 / with->scalar;
      operands = {with->tensor};
    } else {
      mayFork = false;
    }
    for (Value operand : operands) {
      constexpr size_t kMaxOps = 3;
      Operation *inner = operand.getDefiningOp();
      bool continues =
          isa_and_nonnull<MulOp, DivOp>(inner) && inside.size() < kMaxOps &&
          (ScalarOp::match(inner) || (mayFork && isa<MulOp>(inner)));
      if (continues && enter<BinaryOpInterface>(operand))
        collectFactors(inner, coefficient, factors, mayFork);
      else
        factors.push_back(operand);
    }
  }

  /// Matches `coefficient * gate` to `clamp(factor * x + term, 0, 1)`.
  std::optional<Affine> matchHardSigmoid(Value gate, double coefficient,
                                         Value x = {}) {
    if (auto hard = enter<HardSigmoidOp>(gate); hard && isNear(coefficient, 1))
      return Affine{hard.getInput(), hard.getAlpha().convertToDouble(),
                    hard.getBeta().convertToDouble()};
    auto clamp = enter<ClampOp>(gate);
    if (!clamp || clamp.getBounds()[0] != 0 ||
        !isNear(clamp.getBounds()[1] * coefficient, 1))
      return std::nullopt;
    Affine affine = matchAffine(clamp.getInput(), x);
    return Affine{affine.x, affine.factor * coefficient,
                  affine.term * coefficient};
  }

  bool isCubeOf(Value value, Value x) {
    if (auto power = enter<PowOp>(value))
      return power.getLhs() == x && ScalarOp::match(power) &&
             ScalarOp::match(power)->scalar == 3;
    auto product = enter<MulOp>(value);
    if (!product || !llvm::is_contained(product.getOperands(), x))
      return false;
    auto square = enter<MulOp>(product.getLhs() == x ? product.getRhs()
                                                     : product.getLhs());
    return square && llvm::count(square.getOperands(), x) == 2;
  }

  /// Matches `sqrt(2 / pi) * (x + 0.044715 * x^3)`.
  bool isGeluArgument(Value value, Value x) {
    Affine outer = matchAffine(value);
    auto sum = enter<AddOp>(outer.x);
    if (!sum || !outer.is(std::numbers::sqrt2 * std::numbers::inv_sqrtpi, 0) ||
        !llvm::is_contained(sum.getOperands(), x))
      return false;
    Affine cubic = matchAffine(sum.getLhs() == x ? sum.getRhs() : sum.getLhs());
    return cubic.is(0.044715, 0) && isCubeOf(cubic.x, x);
  }

  /// Tries `x * coefficient * gate` against each gated activation.
  bool rewriteGated(Value x, Value gate, double coefficient) {
    bool isUnit = isNear(coefficient, 1);
    if (auto sigmoid = enter<SigmoidOp>(gate)) {
      if (!isUnit || sigmoid.getInput() != x)
        return false;
      replace<SiluOp>(x);
    } else if (auto tanh = enter<TanhOp>(gate)) {
      auto softplus = enter<SoftplusOp>(tanh.getInput());
      if (!isUnit || !softplus || softplus.getInput() != x)
        return false;
      replace<MishOp>(x);
    } else if (isa_and_nonnull<ClampOp, HardSigmoidOp>(gate.getDefiningOp())) {
      std::optional<Affine> hard = matchHardSigmoid(gate, coefficient, x);
      if (!hard || hard->x != x || !hard->is(1.0 / 6, 0.5))
        return false;
      replace<HardSwishOp>(x);
    } else {
      Affine outer = matchAffine(gate);
      if (!outer.is(0.5 / coefficient, 0.5 / coefficient))
        return false;
      if (auto curve = enter<TanhOp>(outer.x);
          curve && isGeluArgument(curve.getInput(), x)) {
        replace<GeluOp>(x, {{"approximate", rewriter.getUnitAttr()}});
        return true;
      }
      auto erf = enter<ErfOp>(outer.x);
      if (!erf)
        return false;
      Affine inner = matchAffine(erf.getInput(), x);
      if (inner.x != x || !inner.is(1 / std::numbers::sqrt2, 0))
        return false;
      replace<GeluOp>(x);
    }
    return true;
  }

  void rewriteProduct() {
    if (isa<DivOp>(root) && !ScalarOp::match(root))
      return;
    double coefficient = 1;
    SmallVector<Value> factors;
    collectFactors(root, coefficient, factors, /*mayFork=*/true);
    if (factors.size() == 1) {
      if (std::optional<Affine> hard =
              matchHardSigmoid(factors[0], coefficient))
        replaceByHardSigmoid(*hard);
      return;
    }
    size_t common = inside.size();
    if (rewriteGated(factors[0], factors[1], coefficient))
      return;
    inside.truncate(common);
    rewriteGated(factors[1], factors[0], coefficient);
  }

  void rewriteClamp(Value input, Clamp bounds) {
    if (auto inner = enter<ClampOp>(input)) {
      input = inner.getInput();
      bounds = {std::clamp(inner.getBounds()[0], bounds.min, bounds.max),
                std::clamp(inner.getBounds()[1], bounds.min, bounds.max)};
    }
    size_t common = inside.size();
    if (bounds == Clamp{0, 1})
      if (Affine affine = matchAffine(input); isNear(affine.term, 0.5))
        return replaceByHardSigmoid(affine);
    inside.truncate(common);
    if (!isa<ClampOp>(root) || !inside.empty())
      replace<ClampOp>(input, {{"bounds", toAttr(root->getContext(), bounds)}});
  }

  /// Rewrites `max(x, alpha * x)`.
  void rewriteMaxOfSlopes() {
    for (unsigned side : {0, 1}) {
      inside.clear();
      Value x = root->getOperand(side);
      Affine slope = matchAffine(root->getOperand(1 - side), x);
      if (slope.x == x && slope.term == 0 && slope.factor < 1)
        return replace<LeakyReluOp>(x, {getFloat("alpha", slope.factor)});
    }
  }

  /// Rewrites `max(x, 0) + alpha * min(x, 0)`.
  void rewriteSumOfSides() {
    for (unsigned side : {0, 1}) {
      inside.clear();
      auto above = enter<ClampOp>(root->getOperand(side));
      if (!above || toClamp(above.getBoundsAttr()) != Clamp{0, kInfinity})
        continue;
      Affine slope = matchAffine(root->getOperand(1 - side));
      auto below = enter<ClampOp>(slope.x);
      if (below && below.getInput() == above.getInput() && slope.term == 0 &&
          toClamp(below.getBoundsAttr()) == Clamp{-kInfinity, 0})
        return replace<LeakyReluOp>(above.getInput(),
                                    {getFloat("alpha", slope.factor)});
    }
  }

  /// Rewrites `x > 0 ? x : slopes * x`, and `x > 20 ? x : log(exp(x) + 1)`.
  void rewriteSelect(SelectOp select) {
    // Above this value, softplus is the identity in f32.
    constexpr double kLinearFrom = 15;
    Value x = select.getChosen();
    auto test = enter<CompareOp>(select.getCondition());
    if (!test || test.getRhs() != x || x.getType() != select.getType() ||
        !llvm::is_contained({Predicate::Less, Predicate::LessOrEqual},
                            test.getPredicate()))
      return;
    std::optional<double> threshold = getSplat(test.getLhs());
    if (auto product = enter<MulOp>(select.getOtherwise())) {
      Value slopes =
          product.getLhs() == x ? product.getRhs() : product.getLhs();
      if (threshold != 0.0 || !isConstant(slopes) ||
          !llvm::is_contained(product.getOperands(), x))
        return;
      if (std::optional<ScalarOp> with = ScalarOp::match(product))
        return replace<LeakyReluOp>(x, {getFloat("alpha", with->scalar)});
      return replace<PReluOp>({x, slopes});
    }
    auto log = enter<LogOp>(select.getOtherwise());
    if (!log || !(threshold >= kLinearFrom))
      return;
    Affine sum = matchAffine(log.getInput());
    if (auto exp = enter<ExpOp>(sum.x);
        exp && sum.is(1, 1) && exp.getInput() == x)
      replace<SoftplusOp>(x);
  }

  NamedAttribute getFloat(StringRef name, double value) {
    return {name, rewriter.getF32FloatAttr(static_cast<float>(value))};
  }

  void replaceByHardSigmoid(const Affine &affine) {
    replace<HardSigmoidOp>(affine.x, {getFloat("alpha", affine.factor),
                                      getFloat("beta", affine.term)});
  }

  template <typename Op>
  void replace(ValueRange operands, ArrayRef<NamedAttribute> attributes = {}) {
    OperationState state(root->getLoc(), Op::getOperationName(), operands,
                         root->getResultTypes(), attributes);
    Operation *activation = rewriter.create(state);
    noteRecognized(root, activation);
    for (Operation *op : llvm::reverse(inside))
      inheritNames(activation, op);
    inheritNames(activation, root);
    rewriter.replaceOp(root, activation);
    for (Operation *op : inside)
      rewriter.eraseOp(op);
  }

  Operation *root;
  RewriterBase &rewriter;
  /// Holds the matched ops other than the root, with readers first.
  SmallVector<Operation *> inside;
};

} // namespace

void net::recognizeActivations(func::FuncOp network) {
  PassLog log("net-recognize-activations", network.getLoc());
  rewriteNodes(network.front(), [](Operation *node, RewriterBase &rewriter) {
    if (isa<NodeOpInterface>(node) && isF32Tensor(node->getResult(0)))
      Matcher(node, rewriter).rewrite();
  });
}
