//===- LowerNormalize.cpp - Softmax and layer norm ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Integer/Lowerings.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static int countBits(int64_t count) {
  return static_cast<int>(llvm::Log2_64_Ceil(count));
}

/// Rounds `value / 2^bits`.
static Value shiftRight(Value value, int bits, IntegerBuilder &math) {
  return math.rescale({value, {1}}, std::ldexp(1, bits)).integers;
}

static Value shiftLeft(Value value, int bits, IntegerBuilder &math) {
  return math.create<MulOp>({value, math.integer(int64_t(1) << bits)});
}

/// `exp(x)` for x up to 0, with 22 bits. All softmaxes share its table.
static Expected<Value> lookUpExp(const Scaled &x, IntegerBuilder &math) {
  const QuantParams input{{16, true}, {1.0F / (1 << 12)}, {0}};
  const QuantParams output{{16, true}, {1.0F / INT16_MAX}, {0}};
  // The table's inputs are symmetric, so 0 moves to the highest.
  Clamp domain = getRepresentable(input);
  auto table = LookupTable::create(
      [&](double at) { return std::exp(at - domain.max); }, input, output);
  double lowest =
      std::min(std::ceil((domain.max - domain.min) / x.getScale()), x.bound);
  Scaled cut{
      math.create<MaxOp>({x.integers, math.integer(-std::llround(lowest))}),
      x.scales, lowest};
  Scaled moved = math.align<AddOp>(
      cut,
      math.constantAt(Tensor::copyOf<float>({}, domain.max), input.scales[0]));
  OpBuilder &builder = math.getBuilder();
  QO_ASSIGN(
      Value index,
      math.finish(moved, {},
                  cantFail(getQuantizedType(builder.getContext(), input, {}))));
  return math.createAs<TableOp>(
      builder.getI32Type(), index,
      createTableEntries(builder, index.getLoc(), table, "exp"));
}

Expected<Scaled> quantopt::lower(SoftmaxOp op, IntegerBuilder &math) {
  if (op.getLog())
    return makeError(
        "a log softmax has no integer form; add it to 'float_node_list'");
  int64_t axis = op.getAxisAttr().getInt();
  QO_ASSIGN(int64_t count, countAlong(op.getInput(), axis));
  if (count > 1 << 24)
    return makeError("a softmax over {0} elements overflows 32 bits", count);
  Scaled x = math.narrow(math.read(op.getInput()), 1 << 16);
  Value below = math.create<SubOp>(
      {x.integers, math.reduce(ReduceKind::Max, x.integers, axis)});
  QO_ASSIGN(Value powers, lookUpExp({below, x.scales, 2 * x.bound}, math));

  // The sum has 8 bits of room. It loses as many, and each power gains them, so
  // that the quotient has 16.
  int early = std::max(countBits(count) - 8, 0);
  int late = std::max(8 - early, 0);
  Value sum = shiftRight(
      math.reduce(ReduceKind::Sum, shiftRight(powers, early, math), axis), late,
      math);
  Value dividend = shiftLeft(powers, 8, math);
  dividend = math.create<AddOp>({dividend, shiftRight(sum, 1, math)});
  double one = std::ldexp(1, 8 + early + late);
  return Scaled{math.create<DivOp>({dividend, sum}), {1 / one}, 2 * one};
}

/// `dividend * 2^7 / divisor` by long division, for a divisor of 23 bits.
static Value divideLong(Value dividend, Value divisor, IntegerBuilder &math) {
  Value high = math.create<DivOp>({dividend, divisor});
  Value rest =
      math.create<SubOp>({dividend, math.create<MulOp>({high, divisor})});
  Value low = math.create<DivOp>({shiftLeft(rest, 7, math), divisor});
  return math.create<AddOp>({shiftLeft(high, 7, math), low});
}

/// Heron's method, for a square from 2^(28 - spread) to 2^30.
static Value takeRoot(Value square, int spread, IntegerBuilder &math) {
  Value root = math.integer(1 << 15);
  for (int step = 0; step < spread / 2 + 5; ++step)
    root = shiftRight(
        math.create<AddOp>({root, math.create<DivOp>({square, root})}), 1,
        math);
  return root;
}

/// The input less its mean, in 23 bits, at a scale at which `least` has at most
/// 22.
static Scaled center(LayerNormOp op, int64_t count, double least,
                     IntegerBuilder &math) {
  Scaled input = math.read(op.getInput());
  double largest = std::max(input.bound, least / input.getScale());
  Scaled x = math.rescale(
      input,
      input.getScale() * std::exp2(std::ceil(std::log2(largest / (1 << 21)))));
  if (op.getRms())
    return x;
  auto length = static_cast<double>(count);
  Scaled terms = math.narrow(input, (1 << 30) / length);
  Scaled mean{
      math.reduce(ReduceKind::Sum, terms.integers, op.getType().getRank() - 1),
      {terms.getScale() / length},
      terms.bound * length};
  x.integers = math.create<SubOp>(
      {x.integers, math.rescale(mean, x.getScale()).integers});
  return x;
}

Expected<Scaled> quantopt::lower(LayerNormOp op, IntegerBuilder &math) {
  int64_t axis = op.getType().getRank() - 1;
  QO_ASSIGN(int64_t count, countAlong(op.getInput(), axis));
  if (count > 1 << 20)
    return makeError("a norm over {0} elements overflows 32 bits", count);
  if (!llvm::all_of(op.getParameters(), isConstant))
    return makeError("its scale and its offset must be constants");
  double leastDeviation = std::sqrt(op.getEpsilon().convertToDouble());
  Scaled x = center(op, count, leastDeviation, math);
  double epsilon = leastDeviation / x.getScale();

  // Dividing each row by its peak gives quiet rows as many bits as loud ones.
  Value peak =
      math.reduce(ReduceKind::Max, math.create<AbsOp>(x.integers), axis);
  peak = math.create<MaxOp>(
      {peak, math.integer(std::llround(std::max(std::ceil(epsilon), 1.0)))});
  Value unit = divideLong(shiftLeft(x.integers, 8, math), peak, math);
  Value floor = divideLong(math.integer(std::llround(std::ldexp(epsilon, 8))),
                           peak, math);

  // `square` is the variance times `weight`.
  int spread = countBits(count) + 2;
  double weight = std::ldexp(static_cast<double>(count), -spread);
  Value square = math.reduce(
      ReduceKind::Sum,
      shiftRight(math.create<MulOp>({unit, unit}), spread, math), axis);
  Scaled floorSquared{math.create<MulOp>({floor, floor}), {weight}, 1 << 30};
  square = math.create<AddOp>({square, math.rescale(floorSquared, 1).integers});
  Value root =
      takeRoot(math.create<MaxOp>({square, math.integer(1)}), spread, math);

  double scale = std::ldexp(std::sqrt(weight), -15);
  Scaled result{math.create<DivOp>({shiftLeft(unit, 15, math), root}),
                {scale},
                std::ceil(1.1 * std::sqrt(static_cast<double>(count)) / scale)};
  auto parameters = llvm::map_to_vector(op.getParameters(), getConstant);
  if (!parameters.empty())
    result = math.multiply(result, math.constant(parameters[0], 1 << 13));
  if (parameters.size() > 1)
    result = math.align<AddOp>(result, math.constant(parameters[1], 1 << 20));
  return result;
}
