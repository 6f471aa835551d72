//===- Pullbacks.cpp - How gradients pass through each op -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// A *pullback* turns the gradient of a node's result into that of one operand.
// Three families need no rule for each op. An elementwise op is evaluated on
// both sides of its operand. An op that moves elements is run on tags, which
// tell where each one came from. Any op without a rule is probed with noise.

#include "Pullbacks.h"

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SignalOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "quantopt/Interpreter/PlanBuilder.h"
#include "quantopt/Kernels/Indexing.h"
#include "quantopt/Kernels/Reduce.h"
#include "quantopt/Kernels/Signal.h"
#include "quantopt/Support/StridedLoop.h"
#include "llvm/ADT/TypeSwitch.h"
#include <bit>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Shape Operand::getShape(Value value) const {
  Tensor tensor = getConstant(value);
  return tensor ? Shape(tensor.getShape()) : ShapeQuery::getShape(value);
}

Tensor Operand::getConstant(Value value) const {
  for (auto [operand, tensor] :
       llvm::zip_equal(run.node->getOperands(), run.operands))
    if (operand == value)
      return tensor;
  return value == run.node->getResult(0) ? run.results.front() : Tensor();
}

Expected<Results> Operand::evaluateWith(const Tensor &input) const {
  // One value may stand for several operands, and then they all change.
  SmallVector<Tensor> operands = run.operands;
  for (auto [value, tensor] : llvm::zip(run.node->getOperands(), operands))
    if (value == run.node->getOperand(index))
      tensor = input.convertTo(tensor.getElementType());
  QO_ASSIGN(Results results, evaluateNode(run.node, operands, &cache));
  for (Tensor &result : results)
    result = result.convertTo(ElementType::F32);
  return results;
}

/// Views the floats from `first` to `end`, in the order of memory.
static Tensor viewFlat(const Tensor &tensor, int64_t first, int64_t end) {
  return Tensor::borrow({ElementType::F32, {end - first}},
                        tensor.getData<float>() + first);
}

Tensor quantopt::combine(BinaryKind kind, const Tensor &lhs,
                         const Tensor &rhs) {
  TensorDesc desc{ElementType::F32,
                  cantFail(broadcastShapes(lhs.getShape(), rhs.getShape()))};
  // Convolutions want their channels last.
  for (const Tensor &each : {lhs, rhs})
    if (each.getRank() == desc.getRank())
      desc.layout = std::max(desc.layout, each.getDesc().layout);
  auto arrange = [&](const Tensor &each) {
    return each.getRank() == desc.getRank() ? each.convertTo(desc.layout)
                                            : each;
  };
  Tensor result(desc), left = arrange(lhs), right = arrange(rhs);
  if (left.getShape() != right.getShape()) {
    cantFail(applyBinary(kind, left, right, result));
    return result;
  }
  shareRange(desc.getNumElements(), 1, [&](int64_t first, int64_t end) {
    cantFail(applyBinary(kind, viewFlat(left, first, end),
                         viewFlat(right, first, end),
                         viewFlat(result, first, end)));
  });
  return result;
}

Tensor quantopt::sumTo(const Tensor &tensor, ShapeRef shape) {
  if (tensor.getShape() == shape)
    return tensor;
  if (tensor.getNumElements() == getNumElements(shape))
    return tensor.convertTo(Layout::RowMajor).reshape(shape);
  Tensor sums({ElementType::F32, expandToRank(shape, tensor.getRank())});
  applyReduce(Reduction::Sum, tensor, sums);
  return sums.reshape(shape);
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

/// Keeps `gradient` where `result` lies within the bounds.
static Tensor passUnclamped(const Tensor &gradient, const Tensor &result,
                            Clamp clamp) {
  return mapFloats(
      result,
      [clamp](float value, float slope) {
        return value > clamp.min && value < clamp.max ? slope : 0.0F;
      },
      gradient);
}

/// Returns the derivative of `evaluate` at each element of `input`. It steps by
/// a share of the element, or of `unit` if that is more.
static Tensor findSlopes(const Tensor &input, float unit,
                         function_ref<Tensor(const Tensor &)> evaluate) {
  constexpr float kShare = 0x1p-8;
  Tensor steps = mapFloats(input, [unit](float value) {
    return kShare * std::max(std::abs(value), unit);
  });
  Tensor above = evaluate(combine(BinaryKind::Add, input, steps));
  Tensor below = evaluate(combine(BinaryKind::Sub, input, steps));
  // The slope counts as 0 at a pole, and at the edge of the domain.
  return mapFloats(
      combine(BinaryKind::Div, combine(BinaryKind::Sub, above, below), steps),
      [](float twice) { return std::abs(twice) < HUGE_VALF ? twice / 2 : 0; });
}

static Pullback scaleBy(const Tensor &slopes, const Operand &at) {
  return [slopes, shape = at.describe().shape](const Tensor &gradient) {
    return sumTo(slopes ? combine(BinaryKind::Mul, gradient, slopes) : gradient,
                 shape);
  };
}

/// A function with no natural scale steps by a share of its input. This unit
/// keeps the step from vanishing at zero.
static constexpr float kLeastUnit = 1e-20;

static Pullback pullUnary(UnaryOpInterface op, const Operand &at) {
  if (isa<FloorOp, CeilOp, RoundOp>(*op))
    return scaleBy({}, at);
  if (auto clamp = dyn_cast<ClampOp>(*op))
    return [result = at.getResult(),
            bounds = toClamp(clamp.getBoundsAttr())](const Tensor &gradient) {
      return passUnclamped(gradient, result, bounds);
    };
  float unit = isa<AbsOp, LeakyReluOp, LogOp, ReciprocalOp, SignOp, SqrtOp>(*op)
                   ? kLeastUnit
                   : 1;
  // Angles are wrapped, so that a large angle still gets a fine step.
  Tensor input = at.get();
  if (isa<SinOp, CosOp, TanOp>(*op))
    input = mapFloats(input, [](float angle) {
      return std::remainder(angle, 2 * std::numbers::pi_v<float>);
    });
  auto evaluate = [fn = getRowFunction(op)](const Tensor &near) {
    Tensor result(near.getDesc());
    fn(near.getData<float>(), result.getData<float>(), near.getNumElements());
    return result;
  };
  // The steps between a block and its slopes stay in the cache.
  constexpr int64_t kBlock = 1 << 13;
  Tensor slopes(input.getDesc());
  shareRange(input.getNumElements(), 4, [&](int64_t first, int64_t end) {
    for (; first < end; first += kBlock) {
      Tensor block = viewFlat(input, first, std::min(first + kBlock, end));
      Tensor found = findSlopes(block, unit, evaluate);
      llvm::copy(found.getValues<float>(), slopes.getData<float>() + first);
    }
  });
  return scaleBy(slopes, at);
}

static Pullback pullBinary(BinaryOpInterface op, const Operand &at) {
  BinaryKind kind = op.getBinaryKind();
  bool isLeft = at.index == 0;
  Tensor other = at.get(isLeft ? 1 : 0);
  if (kind == BinaryKind::Add ||
      (isLeft && isa<SubOp, ModOp, RemOp>(op.getOperation())))
    return scaleBy({}, at);
  if (kind == BinaryKind::Sub)
    return scaleBy(Tensor::copyOf<float>({}, -1), at);
  if (kind == BinaryKind::Mul)
    return scaleBy(other, at);
  Tensor slopes = findSlopes(at.get(), kLeastUnit, [&](const Tensor &near) {
    return isLeft ? combine(kind, near, other) : combine(kind, other, near);
  });
  return scaleBy(slopes, at);
}

//===----------------------------------------------------------------------===//
// Ops that move elements
//===----------------------------------------------------------------------===//

static Pullback pullReshape(const Operand &at) {
  return [shape = at.describe().shape](const Tensor &gradient) {
    return gradient.getShape().equals(shape)
               ? gradient
               : gradient.convertTo(Layout::RowMajor).reshape(shape);
  };
}

/// Copies `view` of a gradient that has `layout`, in the operand's shape.
static Pullback pullView(const StridedView &view, Layout layout,
                         const Operand &at) {
  TensorDesc desc = at.describe();
  return [=, copy = StridedCopy(desc.shape, desc.elementType, view,
                                {desc.getStrides()})](const Tensor &gradient) {
    Tensor result(desc);
    copy.run(gradient.convertTo(layout), result);
    return result;
  };
}

static Pullback pullConcat(ConcatOp op, const Operand &at) {
  TensorDesc whole = at.run.results.front().getDesc();
  StridedView view{whole.getStrides()};
  for (const Tensor &part : ArrayRef(at.run.operands).take_front(at.index))
    view.offset += part.getShape()[op.getAxis()] * view.strides[op.getAxis()];
  return pullView(view, whole.layout, at);
}

static Pullback pullTranspose(TransposeOp op, const Operand &at) {
  Shape strides = at.run.results.front().getDesc().getStrides();
  StridedView view{strides};
  for (auto [axis, stride] : llvm::zip_equal(op.getPermutation(), strides))
    view.strides[axis] = stride;
  return pullView(view, at.run.results.front().getDesc().layout, at);
}

static Expected<Pullback> pullMove(const Operand &at) {
  // The tags count up from the least normal float, far under any padding.
  constexpr uint32_t kFirstTag = 1 << 23;
  Tensor tags(at.describe());
  for (auto [place, tag] : llvm::enumerate(tags.getValues<float>()))
    tag = std::bit_cast<float>(kFirstTag + static_cast<uint32_t>(place));
  QO_ASSIGN(Results results, at.evaluateWith(tags));
  return [desc = at.describe(), moved = results[0]](const Tensor &gradient) {
    Tensor sums = makeZeros(desc);
    MutableArrayRef<float> values = sums.getValues<float>();
    Tensor arranged = gradient.convertTo(moved.getDesc().layout);
    for (auto [tag, value] :
         llvm::zip(moved.getValues<float>(), arranged.getValues<float>()))
      if (uint32_t place = std::bit_cast<uint32_t>(tag) - kFirstTag;
          place < values.size())
        values[place] += value;
    return sums;
  };
}

//===----------------------------------------------------------------------===//
// Other ops
//===----------------------------------------------------------------------===//

/// Returns a gradient of about the right power, with random signs.
static Expected<Gradient> probe(const Operand &at,
                                ArrayRef<Gradient> gradients) {
  constexpr double kShare = 0x1p-8;
  Tensor input = at.get();
  auto getPower = [](const Tensor &tensor) {
    double power = 0;
    for (double value : tensor.getValues<float>())
      power += std::isfinite(value) ? value * value : 0;
    return power;
  };
  auto count = static_cast<double>(input.getNumElements());
  double power = getPower(input);
  double step = kShare * (power > 0 ? std::sqrt(power / count) : 1);
  Tensor noise(input.getDesc());
  auto scaleNoise = [&](uint64_t seed, double size) {
    fillWithNoise(seed, /*isNormal=*/false, noise);
    return mapFloats(noise, [size](float draw) {
      return static_cast<float>(draw < 0.5 ? -size : size);
    });
  };
  QO_ASSIGN(Results moved, at.evaluateWith(combine(BinaryKind::Add, input,
                                                   scaleNoise(0, step))));
  SmallVector<double> powers;
  for (auto [after, before, gradient] :
       llvm::zip_equal(moved, at.run.results, gradients)) {
    if (gradient.empty() || after.getShape() != before.getShape())
      continue;
    Tensor change =
        combine(BinaryKind::Sub, after, before.convertTo(ElementType::F32));
    powers.resize(gradient.size());
    for (auto [sum, each] : llvm::zip_equal(powers, gradient))
      sum += getPower(combine(BinaryKind::Mul, each, change));
  }
  Gradient result;
  for (auto [direction, sum] : llvm::enumerate(powers))
    result.push_back(scaleNoise(direction + 1, std::sqrt(sum / count) / step));
  return result;
}

static Pullback pullCumSum(CumSumOp op) {
  return [op](const Tensor &gradient) mutable {
    Tensor sums(gradient.getDesc());
    applyCumSum(gradient, op.getAxis(), op.getExclusive(), !op.getReverse(),
                sums);
    return sums;
  };
}

/// The transpose of a Fourier transform is its inverse, up to a factor.
static Pullback pullFourier(FourierOp op) {
  return [isInverse = op.getInverse()](const Tensor &gradient) {
    Tensor input =
        gradient.convertTo(Layout::RowMajor).convertTo(ElementType::F64);
    Tensor output(input.getDesc());
    applyFourier(input, !isInverse, output);
    auto length = static_cast<float>(input.getShape().end()[-2]);
    return scale(output.convertTo(ElementType::F32),
                 isInverse ? 1 / length : length);
  };
}

/// Returns null for an operand that has no rule.
static Expected<Pullback> findPullback(const Operand &at) {
  using Found = Expected<Pullback>;
  // A move that is run on tags serves all its uses of one value at once.
  auto pullOnce = [&](Operation *op) -> Found {
    if (llvm::is_contained(op->getOperands().take_front(at.index),
                           op->getOperand(at.index)))
      return [&](const Tensor &) { return makeZeros(at.describe()); };
    return pullMove(at);
  };
  return llvm::TypeSwitch<Operation *, Found>(at.run.node)
      .Case([&](UnaryOpInterface op) { return pullUnary(op, at); })
      .Case([&](BinaryOpInterface op) { return pullBinary(op, at); })
      .Case<BarrierOp, CastOp, DequantizeOp, FlattenOp, ObserveOp, QuantizeOp,
            RequantizeOp, ReshapeOp, RoundDynamicOp, SqueezeOp, UnsqueezeOp>(
          [&](Operation *) { return pullReshape(at); })
      .Case([&](ExpandOp) { return scaleBy({}, at); })
      .Case([&](ConcatOp op) { return pullConcat(op, at); })
      .Case([&](TransposeOp op) { return pullTranspose(op, at); })
      .Case<DepthToSpaceOp, GatherOp, GatherElementsOp, GatherNDOp, PadOp,
            SelectOp, SliceOp, TileOp>(pullOnce)
      .Case<ScatterElementsOp, ScatterNDOp>([&](auto op) -> Found {
        return op.getReduction() ? Pullback() : pullOnce(op);
      })
      .Case(pullCumSum)
      .Case(pullFourier)
      .Default([&](Operation *) { return findLayerPullback(at); });
}

/// Returns an empty gradient for an operand that has no rule.
static Expected<Gradient> pullByRule(const Operand &at,
                                     const Gradient &gradient) {
  QO_ASSIGN(Pullback pull, findPullback(at));
  Gradient result;
  if (!pull)
    return result;
  for (const Tensor &each : gradient) {
    QO_ASSIGN(result.emplace_back(), pull(each));
  }
  return result;
}

Error quantopt::pullThroughNode(NodeRun &run, NodeCache &cache) {
  Operation *node = run.node;
  if (isa<RecurrentOp>(node))
    return pullThroughRecurrent(run, Operand(run, 0, cache));
  Gradients gradients = run.resultGradients;
  if (auto clampable = dyn_cast<ClampableOpInterface>(node);
      clampable && !clampable.getFusedClamp().isIdentity()) {
    Tensor result = run.results[0].convertTo(ElementType::F32);
    for (Tensor &gradient : gradients.front())
      gradient = passUnclamped(gradient, result, clampable.getFusedClamp());
  }
  for (auto [index, value, result] :
       llvm::enumerate(node->getOperands(), run.operandGradients)) {
    if (!takesGradient(value) || run.operands[index].getNumElements() == 0 ||
        (isQuantized(value.getType()) &&
         !isa<DequantizeOp, RequantizeOp>(node)))
      continue;
    Operand at(run, index, cache);
    // A kernel may refuse the transposed work, and an op may refuse noise, as
    // in a size. Neither is a reason to give up on the other nodes.
    result = expectedToOptional(pullByRule(at, gradients.front()))
                 .value_or(Gradient());
    if (result.empty())
      result = expectedToOptional(probe(at, run.resultGradients))
                   .value_or(Gradient());
  }
  return Error::success();
}
