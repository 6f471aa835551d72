//===- FragileNodes.cpp - The nodes that a rule keeps in float ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/FragileNodes.h"

#include "Analysis/Attention.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Reasons = DenseMap<Operation *, std::string>;

/// A value that is below this share of its tensor's peak spans only a few steps
/// of 8 bits.
static constexpr float kNearZero = 1.0F / 64;
/// With angles up to this, a step of 8 bits is a quarter of a radian.
static constexpr float kLargeAngle = 32;
/// A sum of more elements than this averages their errors out. A smaller sum,
/// such as that of the two parts of a complex number, does not.
static constexpr int64_t kMaxSummed = 4;

/// Returns the computed operands whose elements make up the result of `op`.
static SmallVector<Value> getDataOperands(Operation *op) {
  SmallVector<Value> operands;
  if (op->hasTrait<ReadsShapeOnly>())
    return operands;
  auto quantizable = dyn_cast<QuantizableOpInterface>(op);
  for (auto [index, operand] : llvm::enumerate(op->getOperands()))
    if (!isConstant(operand) &&
        !(quantizable && index > 0 &&
          quantizable.getOperandRole(index) == OperandRole::Parameter))
      operands.push_back(getOrigin(operand));
  return operands;
}

namespace {

/// Tells what an op does to a small error in its operand.
enum class Passage : uint8_t {
  /// The op passes the error on almost unchanged.
  Linear,
  /// The op is a power or a magnitude, which is zero only where its operand is.
  Power,
  /// The op absorbs the error, as an activation function or a long sum does.
  Barrier,
};

} // namespace

static bool shrinksLittle(Operation *op) {
  auto count = [](Value value) {
    int64_t product = 1;
    for (int64_t extent : getTensorType(value).getShape())
      product *= isDynamic(extent) ? 2 * kMaxSummed : extent;
    return product;
  };
  return count(op->getOperand(0)) <= kMaxSummed * count(op->getResult(0));
}

static Passage findPassage(Operation *op) {
  if (auto unary = dyn_cast<UnaryOpInterface>(op)) {
    // A power f has f(3x) f(3x) = f(x) f(9x), and no flat side.
    ScalarFunction f = unary.getScalarFunction();
    bool isPower = std::abs(f(3) * f(3) - f(1) * f(9)) < 1e-9 && f(1) != f(3) &&
                   !(std::abs(f(-1)) < std::abs(f(1)));
    if (!isPower)
      return Passage::Barrier;
    return f(-1) == -f(1) ? Passage::Linear : Passage::Power;
  }
  if (auto binary = dyn_cast<BinaryOpInterface>(op)) {
    BinaryKind kind = binary.getBinaryKind();
    if (kind == BinaryKind::PRelu)
      return Passage::Barrier;
    bool squares =
        kind == BinaryKind::Mul && op->getOperand(0) == op->getOperand(1);
    return squares || kind == BinaryKind::Pow ? Passage::Power
                                              : Passage::Linear;
  }
  auto quantizable = dyn_cast<QuantizableOpInterface>(op);
  ScaleRule rule = quantizable ? quantizable.getScaleRule() : ScaleRule::Free;
  if (rule == ScaleRule::Shared || isa<WeightedOpInterface>(op))
    return Passage::Linear;
  bool isPlain = isa<NodeOpInterface>(op) && op->getNumOperands() > 0 &&
                 rule == ScaleRule::Free && !isa<AffineTailOpInterface>(op);
  return isPlain && shrinksLittle(op) ? Passage::Linear : Passage::Barrier;
}

static bool hasClamp(Operation *op) {
  auto clampable = dyn_cast<ClampableOpInterface>(op);
  return clampable && !clampable.getFusedClamp().isIdentity();
}

/// Whether `op` is a floor such as `max(x, 1e-10)`. A floor avoids the pole of
/// its reader, but the reader stays just as steep near zero.
static bool isGuard(Operation *op) {
  auto unary = dyn_cast<UnaryOpInterface>(op);
  if (!unary)
    return false;
  ScalarFunction f = unary.getScalarFunction();
  return f(0.5) == 0.5 && f(-1) == f(-2) && f(-1) >= 0;
}

namespace {

class FragilityFinder {
public:
  explicit FragilityFinder(const QuantizeState &state)
      : state(state), ops(getAllOps(state.getNetwork().front())) {}

  Reasons run() {
    findLearnedValues();
    for (Operation *op : ops)
      if (auto fragile = dyn_cast<FragileOpInterface>(op))
        protectOperands(fragile);
    protectPositions();
    protectStates();
    return std::move(reasons);
  }

private:
  /// Finds the values that come after both a weighted op and an activation
  /// function. Earlier values may belong to a front end of fixed arithmetic,
  /// such as a spectrogram.
  void findLearnedValues() {
    DenseSet<Value> products;
    for (Operation *op : ops) {
      SmallVector<Value> operands = getDataOperands(op);
      auto readsAny = [&](const DenseSet<Value> &values) {
        return llvm::any_of(operands,
                            [&](Value each) { return values.contains(each); });
      };
      if (!isa<WeightedOpInterface>(op) && !readsAny(products))
        continue;
      products.insert_range(op->getResults());
      if (readsAny(learned) || hasClamp(op) ||
          findPassage(op) == Passage::Barrier)
        learned.insert_range(op->getResults());
    }
  }

  /// Whether the values that `operand` took are well conditioned.
  bool isSafe(Value operand, Fragility fragility) const {
    const TensorStatistics *statistics = state.findStatistics(operand);
    if (!statistics || fragility == Fragility::Coordinate)
      return false;
    Range range = statistics->getRange();
    if (fragility == Fragility::Angle)
      return learned.contains(operand) && range.getMagnitude() < kLargeAngle;
    return std::max(range.min, -range.max) > kNearZero * range.getMagnitude();
  }

  void protectOperands(FragileOpInterface op) {
    for (auto [index, operand] : llvm::enumerate(op->getOperands())) {
      Fragility fragility = op.getFragility(index);
      Value origin = getOrigin(operand);
      if (fragility == Fragility::None || !isF32Tensor(origin) ||
          isSafe(origin, fragility))
        continue;
      protect(origin, fragility);
      // A small divisor from a layer amplifies the errors of the dividend too.
      if (fragility == Fragility::Pole && index == 1 && isLayerResult(origin))
        protect(getOrigin(op->getOperand(0)), fragility);
    }
  }

  /// Whether `value` comes from a weighted op through only guards and linear
  /// ops.
  static bool isLayerResult(Value value) {
    while (Operation *op = value.getDefiningOp()) {
      SmallVector<Value> operands = getDataOperands(op);
      if (isa<WeightedOpInterface>(op))
        return true;
      if (operands.size() != 1 ||
          (!isGuard(op) && findPassage(op) != Passage::Linear))
        break;
      value = operands.front();
    }
    return false;
  }

  /// Keeps in float each node whose rounding errors reach `operand`.
  void protect(Value operand, Fragility fragility) {
    static constexpr StringRef kNeeds[] = {
        "", "a root, which needs the sign of values near zero",
        "a logarithm or a division, which needs values near zero",
        "an angle, which needs fine steps",
        "coordinates, which need fine steps"};
    std::string reason =
        ("it feeds " + kNeeds[static_cast<size_t>(fragility)]).str();
    bool isRoot = fragility == Fragility::Root;
    // The flag tells whether the value reaches `operand` with no layer or power
    // between. Only then is a learned value protected.
    SmallVector<std::pair<Value, bool>> pending{{operand, true}};
    while (!pending.empty()) {
      auto [value, isDirect] = pending.pop_back_val();
      Operation *op = value.getDefiningOp();
      if (!op || (!isDirect && learned.contains(value)) ||
          (isRoot && hasClamp(op)) ||
          !visited.insert({value, 2 * isRoot + isDirect}).second)
        continue;
      reasons.try_emplace(op, reason);
      Passage passage =
          isGuard(op) && !isRoot ? Passage::Linear : findPassage(op);
      bool isWeighted = isa<WeightedOpInterface>(op);
      // A root needs only the right sign, which a layer or a power settles.
      if (passage == Passage::Barrier ||
          (isRoot && (isWeighted || passage == Passage::Power)))
        continue;
      for (Value source : getDataOperands(op))
        pending.emplace_back(source, isDirect && !isWeighted &&
                                         passage == Passage::Linear);
    }
  }

  /// Keeps the readers of positions in float, because a longer sequence exceeds
  /// the calibrated range.
  void protectPositions() {
    DenseSet<Value> positions;
    for (Value input : state.getNetwork().getArguments())
      if (Type type = getElementTypeOrSelf(input);
          type.isInteger(32) || type.isInteger(64))
        positions.insert(input);
    for (Operation *op : ops) {
      SmallVector<Value> operands = getDataOperands(op);
      auto isPosition = [&](Value each) { return positions.contains(each); };
      if (llvm::any_of(operands, [&](Value each) {
            return isPosition(each) && isF32Tensor(each);
          }))
        reasons.try_emplace(op, "it reads positions, which may go past those "
                                "of the samples");
      bool handsOn = !operands.empty() && llvm::all_of(operands, isPosition) &&
                     !isa<WeightedOpInterface>(op) &&
                     op->getNumResults() == 1 &&
                     !getElementTypeOrSelf(op->getResult(0)).isInteger(1);
      bool counts =
          op->hasTrait<Counts>() && llvm::none_of(operands, [&](Value each) {
            return learned.contains(each);
          });
      if ((handsOn || counts) && !isBounded(op->getResult(0)))
        positions.insert(op->getResult(0));
    }
  }

  /// An input that was always zero may be a state that nobody fed back.
  void protectStates() {
    DenseSet<Value> zeros;
    for (Value input : state.getNetwork().getArguments())
      if (isAlwaysZero(input, state))
        zeros.insert(input);
    // Calibration hides the padding, which leaves its mask zero.
    if (!zeros.empty())
      for (const MaskedAttention &attention :
           findMaskedAttention(state.getNetwork()))
        for (Value mask : attention.masks)
          zeros.erase(mask);
    for (Operation *op : ops) {
      if (llvm::none_of(getDataOperands(op),
                        [&](Value each) { return zeros.contains(each); }))
        continue;
      reasons.try_emplace(op, "it reads a tensor that was zero in every "
                              "sample, whose range is unknown");
      for (Value result : op->getResults())
        if (isAlwaysZero(result, state))
          zeros.insert(result);
    }
  }

  /// Whether `value` holds floats in [-1, 1], as a mask or a sine does. Floats
  /// without statistics count as bounded.
  bool isBounded(Value value) const {
    const TensorStatistics *statistics = state.findStatistics(value);
    return isF32Tensor(value) &&
           (!statistics || statistics->getRange().getMagnitude() <= 1);
  }

  const QuantizeState &state;
  SmallVector<Operation *> ops;
  DenseSet<Value> learned;
  DenseSet<std::pair<Value, int>> visited;
  Reasons reasons;
};

} // namespace

bool quantopt::isAlwaysZero(Value value, const QuantizeState &state) {
  const TensorStatistics *statistics = state.findStatistics(value);
  return statistics && statistics->getRange() == Range{0, 0} &&
         statistics->getNumNonFinite() == 0;
}

Reasons quantopt::findFragileNodes(const QuantizeState &state) {
  return state.getTarget().isIntegerOnly ? Reasons()
                                         : FragilityFinder(state).run();
}
