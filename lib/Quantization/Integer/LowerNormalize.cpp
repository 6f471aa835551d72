//===- LowerNormalize.cpp - Softmax and layer norm ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Neither op divides or looks anything up, which NPUs and vector units are bad
// at. Each shifts its argument into a short interval, where a polynomial will
// do.

#include "Integer/Lowerings.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static int countBits(int64_t count) {
  return static_cast<int>(llvm::Log2_64_Ceil(count));
}

static Value shift(Value value, BitwiseKind kind, Value bits,
                   IntegerBuilder &math) {
  return math.createAs<BitwiseOp>(getElementTypeOrSelf(value), value, bits,
                                  kind);
}

/// Rounds `value / 2^bits`.
static Value shiftRight(Value value, Value bits, IntegerBuilder &math) {
  return shift(value, BitwiseKind::RoundRight, bits, math);
}
static Value shiftRight(Value value, int bits, IntegerBuilder &math) {
  return bits == 0 ? value : shiftRight(value, math.integer(bits), math);
}

static Value shiftLeft(Value value, Value bits, IntegerBuilder &math) {
  return shift(value, BitwiseKind::ShiftLeft, bits, math);
}

static Value add(Value value, int64_t term, IntegerBuilder &math) {
  return math.create<AddOp>({value, math.integer(term)});
}

/// Returns how many bits a positive `value` can shift left without overflow.
static Value countHeadroom(Value value, IntegerBuilder &math) {
  return add(math.create<LeadingZerosOp>(value), -1, math);
}

/// Returns the coefficients, from the lowest power up, of the polynomial that
/// meets `f` at Chebyshev's nodes within `reach` of zero.
static std::vector<double> interpolate(function_ref<double(double)> f,
                                       double reach, int degree) {
  std::vector<double> nodes, differences;
  for (int i : llvm::seq(degree + 1)) {
    nodes.push_back(reach *
                    std::cos(std::numbers::pi * (i + 0.5) / (degree + 1)));
    differences.push_back(f(nodes.back()));
  }
  for (int order = 1; order <= degree; ++order)
    for (int i = degree; i >= order; --i)
      differences[i] =
          (differences[i] - differences[i - 1]) / (nodes[i] - nodes[i - order]);
  std::vector<double> coefficients(degree + 1);
  for (int i = degree; i >= 0; --i)
    for (int power = degree; power >= 0; --power)
      coefficients[power] = (power ? coefficients[power - 1] : differences[i]) -
                            nodes[i] * coefficients[power];
  return coefficients;
}

/// Approximates `f(t)` with 15 fraction bits. `t` has 14 fraction bits and a
/// magnitude of at most `reach`, and `f` must stay under 2.
static Value approximate(function_ref<double(double)> f, Value t, double reach,
                         int degree, IntegerBuilder &math) {
  std::vector<double> coefficients = interpolate(f, reach, degree);
  Value sum;
  for (double coefficient : llvm::reverse(coefficients)) {
    int64_t term = std::llround(std::ldexp(coefficient, 15));
    sum = sum ? add(shiftRight(math.create<MulOp>({t, sum}), 14, math), term,
                    math)
              : math.integer(term);
  }
  return sum;
}

/// Computes `exp(-x)` with `bits` fraction bits, from 15 to 22, for a
/// non-negative i32 `x`. The whole part of the binary exponent becomes a shift.
static Value decay(Scaled x, int bits, int degree, IntegerBuilder &math) {
  constexpr double kNegligible = 30 * std::numbers::ln2;
  x.scales[0] = std::min(x.getScale(), kNegligible);
  if (double most = std::floor(kNegligible / x.getScale()); most < x.bound) {
    x.integers =
        math.create<MinOp>({x.integers, math.integer(std::llround(most))});
    x.bound = most;
  }
  Value exponent = math.rescale(x, std::ldexp(std::numbers::ln2, -15)).integers;
  Value whole = shiftRight(exponent, 15, math);
  Value fraction =
      math.create<SubOp>({exponent, shiftLeft(whole, math.integer(15), math)});
  Value power = approximate([](double t) { return std::exp2(-t / 2); },
                            fraction, 1, degree, math);
  if (bits > 15)
    power = shiftLeft(power, math.integer(bits - 15), math);
  return shiftRight(power, whole, math);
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
  Scaled top = math.narrow(
      findExtremes(ReduceKind::Max, op.getInput(), axis, true, math), 1 << 16);
  Scaled below{math.create<SubOp>({top.integers, x.integers}), x.scales,
               2 * x.bound};
  bool isFine =
      !isQuantized(op.getType()) || getQuantParams(op.getType()).type.bits > 8;
  // A long row needs more bits, since its many small powers add up.
  int bits = isFine || count > 1 << 8 ? 22 : 15;
  Value powers = decay(below, bits, isFine ? 4 : 3, math);

  int dropped = std::max(bits + countBits(count) - 30, 0);
  Value sum =
      math.reduce(ReduceKind::Sum, shiftRight(powers, dropped, math), axis);
  Value headroom = countHeadroom(sum, math);
  // A shift normalizes the sum to between 1 and 2.
  Value t = add(shiftRight(shiftLeft(sum, headroom, math), 15, math),
                -(3 << 14), math);
  Value inverse = approximate([](double at) { return 2 / (3 + at); }, t, 1,
                              isFine ? 6 : 4, math);
  // The largest power is 1, or a little less.
  int mostHeadroom = 31 - bits + dropped;
  Value factor = math.create<SubOp>({math.integer(mostHeadroom), headroom});
  Value product =
      math.create<MulOp>({shiftRight(powers, bits - 15, math), inverse});
  return Scaled{shiftRight(product, factor, math),
                {std::ldexp(1, -29)},
                1.01 * (1 << 29)};
}

namespace {
/// `values` holds each row less its mean, and `peaks` the largest magnitude in
/// each row. Both fit 23 bits.
struct Deviations {
  Scaled values;
  Value peaks;
};
} // namespace

/// Computes the deviations, at a scale at which both the input and `least` fit
/// 22 bits.
static Deviations center(LayerNormOp op, int64_t count, double least,
                         IntegerBuilder &math) {
  int64_t axis = op.getType().getRank() - 1;
  Scaled input = math.read(op.getInput());
  double largest = std::max(input.bound, least / input.getScale());
  double scale =
      input.getScale() * std::exp2(std::ceil(std::log2(largest / (1 << 21))));
  Value mean;
  if (!op.getRms()) {
    auto length = static_cast<double>(count);
    Scaled terms = math.narrow(input, (1 << 30) / length);
    mean = math.rescale({math.reduce(ReduceKind::Sum, terms.integers, axis),
                         {terms.getScale() / length},
                         terms.bound * length},
                        scale)
               .integers;
  }
  auto deviate = [&](const Scaled &value) {
    Scaled fine = math.rescale(value, scale);
    if (mean)
      fine.integers = math.create<SubOp>({fine.integers, mean});
    return fine;
  };
  auto reach = [&](ReduceKind kind) {
    return math.create<AbsOp>(
        deviate(findExtremes(kind, op.getInput(), axis, true, math)).integers);
  };
  Value above = reach(ReduceKind::Max);
  Value peaks = math.create<MaxOp>({above, reach(ReduceKind::Min)});
  return {deviate(input), peaks};
}

Expected<Scaled> quantopt::lower(LayerNormOp op, IntegerBuilder &math) {
  int64_t axis = op.getType().getRank() - 1;
  QO_ASSIGN(int64_t count, countAlong(op.getInput(), axis));
  if (count > 1 << 20)
    return makeError("a norm over {0} elements overflows 32 bits", count);
  if (!llvm::all_of(op.getParameters(), isConstant))
    return makeError("its scale and its offset must be constants");
  double leastDeviation = std::sqrt(op.getEpsilon().convertToDouble());
  auto [x, peaks] = center(op, count, leastDeviation, math);
  int64_t epsilon =
      std::max<int64_t>(std::llround(leastDeviation / x.getScale()), 1);

  // Each row is normalized to 15 bits, so that rows of small values keep as
  // much precision as the others.
  Value headroom = countHeadroom(add(peaks, epsilon, math), math);
  auto lift = [&](Value value) {
    return shiftRight(shiftLeft(value, headroom, math), 16, math);
  };
  Value unit = lift(x.integers);
  Value floor = lift(math.integer(epsilon));

  // `square` is the variance times `weight`, and has at least 25 - `spread`
  // bits.
  int spread = countBits(count) + 1;
  double weight = std::ldexp(static_cast<double>(count), -spread);
  Value square = math.reduce(
      ReduceKind::Sum,
      shiftRight(math.create<MulOp>({unit, unit}), spread, math), axis);
  Scaled floorSquared{math.create<MulOp>({floor, floor}), {weight}, 1 << 30};
  square = math.create<AddOp>({square, math.rescale(floorSquared, 1).integers});

  // An even shift normalizes `square` to between 1 and 4.
  Value halves =
      shiftRight(add(math.create<LeadingZerosOp>(square), -2, math), 1, math);
  Value moved = shiftLeft(square, math.create<AddOp>({halves, halves}), math);
  Value inverseRoot = approximate(
      [](double t) { return 1 / std::sqrt(2.5 + 2 * t); },
      add(shiftRight(moved, 16, math), -(5 << 12), math), 0.75, 8, math);
  int mostHalves = (spread + 6) / 2;
  Value factor = math.create<SubOp>({math.integer(mostHalves), halves});

  double scale = std::exp2(mostHalves - 29.5) * std::sqrt(weight);
  Scaled result{
      shiftRight(math.create<MulOp>({unit, inverseRoot}), factor, math),
      {scale},
      std::ceil(1.1 * std::sqrt(static_cast<double>(count)) / scale)};
  auto parameters = llvm::map_to_vector(op.getParameters(), getConstant);
  if (!parameters.empty())
    result = math.multiply(result, math.constant(parameters[0], 1 << 13));
  if (parameters.size() > 1)
    result = math.align<AddOp>(result, math.constant(parameters[1], 1 << 20));
  return result;
}
