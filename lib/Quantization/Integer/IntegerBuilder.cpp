//===- IntegerBuilder.cpp - Fixed-point arithmetic ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/IntegerBuilder.h"

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// These are the largest results that TOSA's RESCALE may compute from a 32-bit
/// and from a 48-bit input.
static constexpr double kMaxRescaled = 1 << 29;
static constexpr double kMaxRescaledWide = INT32_MAX - (1 << 17);

static bool holds(const Scaled &value, unsigned bits) {
  return getElementTypeOrSelf(value.integers).isInteger(bits);
}

/// Allows a small error, since products of f32 scales are not exact.
static bool isPowerOfTwo(double ratio) {
  return std::abs(std::remainder(std::log2(ratio), 1)) < 1e-9;
}

static std::vector<double> divide(ArrayRef<double> from, ArrayRef<double> to) {
  std::vector<double> ratios;
  for (size_t i : llvm::seq(std::max(from.size(), to.size())))
    ratios.push_back(from[i % from.size()] / to[i % to.size()]);
  return ratios;
}

double quantopt::getBound(const QuantParams &params) {
  auto [least, most] = std::ranges::minmax(params.zeroPoints);
  return static_cast<double>(
      std::max(params.type.getMax() - least, most - params.type.getMin()));
}

Scaled Scaled::times(double positive) const {
  Scaled product = *this;
  for (double &scale : product.scales)
    scale *= positive;
  return product;
}

IntegerBuilder::IntegerBuilder(Operation *node, Rounding rounding)
    : node(node), builder(node), rounding(rounding) {}

Value IntegerBuilder::complete(Operation *op) {
  setNodeName(op, (getNodeName(node).empty() ? node->getName().stripDialect()
                                             : getNodeName(node)) +
                      "." + op->getName().stripDialect());
  op->getResult(0).setType(RankedTensorType::get(
      cantFail(cast<NodeOpInterface>(op).inferShape(ShapeQuery())),
      getElementTypeOrSelf(op->getResult(0))));
  Value folded = cantFail(tryFold(op, kMaxElements, builder));
  return folded ? folded : op->getResult(0);
}

Value IntegerBuilder::createConstant(const Tensor &stored, Type quantizedType) {
  return net::createConstant(builder, node->getLoc(), stored,
                             getNodeName(node) + ".integers", quantizedType);
}

Value IntegerBuilder::integer(int64_t value) {
  return createConstant(
      Tensor::copyOf<int32_t>({}, static_cast<int32_t>(value)));
}

Value IntegerBuilder::reduce(ReduceKind kind, Value integers, ShapeRef axes,
                             bool keepDims) {
  return createAs<ReduceOp>(getElementTypeOrSelf(integers), integers, kind,
                            axes, keepDims);
}

Value IntegerBuilder::gather(Value integers, size_t axis,
                             const Tensor &indices) {
  return createAs<GatherOp>(getElementTypeOrSelf(integers), integers,
                            createConstant(indices), axis);
}

Scaled IntegerBuilder::read(Value value) {
  QuantParams params = getQuantParams(value.getType());
  Scaled scaled{value, llvm::to_vector_of<double>(params.scales),
                getBound(params), params.granularity.axis};
  if (Tensor stored = getConstant(value); stored && params.isPerTensor()) {
    std::vector<double> steps = stored.toVector<double>();
    for (double &step : steps)
      step -= params.zeroPoints[0];
    return constantAt(Tensor::copyOf<double>(stored.getShape(), steps), 1)
        .times(params.scales[0]);
  }
  if (params.type.bits == 32)
    scaled.integers = StorageCastOp::create(
        builder, node->getLoc(),
        getTensorType(value).clone(builder.getI32Type()), value);
  return scaled;
}

Scaled IntegerBuilder::constantAt(const Tensor &reals, double scale) {
  std::vector<double> steps = reals.toVector<double>();
  double bound = 1;
  for (double &step : steps) {
    step = std::nearbyint(step / scale);
    bound = std::max(bound, std::abs(step));
  }
  return {createConstant(Tensor::copyOf<double>(reals.getShape(), steps)
                             .convertTo(ElementType::I32)),
          {scale},
          bound};
}

Scaled IntegerBuilder::constant(const Tensor &reals, double maxBound) {
  double largest = 1e-30;
  for (double real : reals.toVector<double>())
    largest = std::max(largest, std::abs(real));
  return constantAt(reals, std::exp2(std::ceil(std::log2(largest / maxBound))));
}

Value IntegerBuilder::createRescale(Scaled value, ArrayRef<double> scales,
                                    std::optional<size_t> axis,
                                    Type elementType, ShapeRef bounds) {
  std::vector<double> ratios = divide(value.scales, scales);
  if (rounding == Rounding::Shift && !isPowerOfTwo(ratios.front())) {
    // A ratio that is no power of two comes from the op itself, as in a mean,
    // so the integers are multiplied by it.
    int exponent = 0;
    double factor = std::ldexp(std::frexp(ratios.front(), &exponent), 14);
    value = narrow(value, 1 << 16).times(1 / factor);
    value.integers =
        create<MulOp>({value.integers, integer(std::llround(factor))});
    ratios = divide(value.scales, scales);
  }
  bool isWide = holds(value, 64);
  bool onlyShifts =
      rounding == Rounding::Shift || llvm::all_of(ratios, isPowerOfTwo);
  SmallVector<int32_t> multipliers;
  SmallVector<int8_t> shifts;
  for (double ratio : ratios) {
    // A larger ratio saturates any type but i32, whatever it scales.
    if (isQuantized(elementType) &&
        getStorageType(elementType) != ElementType::I32)
      ratio = std::min<double>(ratio, 1 << 17);
    FixedPoint point = FixedPoint::approximate(ratio, isWide ? 16 : 32);
    int unit = isWide ? 14 : 30;
    multipliers.push_back(point.multiplier);
    shifts.push_back(static_cast<int8_t>(
        onlyShifts ? std::clamp<int64_t>(std::llround(-std::log2(ratio)),
                                         FixedPoint::kMinShift - unit,
                                         FixedPoint::kMaxShift - unit)
                   : point.shift));
  }
  IntegerAttr along;
  if (ratios.size() > 1)
    along = builder.getI64IntegerAttr(
        static_cast<int64_t>(value.axis ? *value.axis : *axis));
  return createAs<RescaleOp>(
      elementType, value.integers,
      onlyShifts ? nullptr : builder.getDenseI32ArrayAttr(multipliers),
      ArrayRef(shifts), along,
      !onlyShifts && !isWide && rounding == Rounding::Double,
      bounds.empty() ? nullptr : builder.getDenseI64ArrayAttr(bounds));
}

Scaled IntegerBuilder::rescale(const Scaled &value, double scale) {
  if (holds(value, 32) && !value.axis && value.getScale() == scale)
    return value;
  return {createRescale(value, scale, std::nullopt, builder.getI32Type()),
          {scale},
          std::ceil(value.bound * *llvm::max_element(value.scales) / scale)};
}

Scaled IntegerBuilder::narrow(const Scaled &value, double maxBound) {
  double factor =
      std::exp2(std::max(std::ceil(std::log2(value.bound / maxBound)), 0.0));
  if (factor == 1 && holds(value, 32))
    return value;
  Scaled narrowed = value.times(factor);
  narrowed.integers = createRescale({value.integers, {1}, value.bound}, factor,
                                    std::nullopt, builder.getI32Type());
  narrowed.bound = std::ceil(value.bound / factor);
  return narrowed;
}

std::pair<Scaled, Scaled> IntegerBuilder::rescaleAlike(const Scaled &lhs,
                                                       const Scaled &rhs) {
  const Scaled &larger =
      lhs.bound * lhs.getScale() >= rhs.bound * rhs.getScale() ? lhs : rhs;
  double scale = larger.getScale() /
                 std::exp2(std::floor(std::log2((1 << 27) / larger.bound)));
  return {rescale(lhs, scale), rescale(rhs, scale)};
}

Scaled IntegerBuilder::multiply(Scaled lhs, Scaled rhs) {
  constexpr double kMaxProduct = 1 << 30;
  lhs = narrow(lhs, std::max<double>(kMaxProduct / rhs.bound, 1 << 15));
  rhs = narrow(rhs, kMaxProduct / lhs.bound);
  return {create<MulOp>({lhs.integers, rhs.integers}),
          {lhs.getScale() * rhs.getScale()},
          lhs.bound * rhs.bound};
}

/// Clamps the integers themselves. `reals` has one entry, or one for each index
/// of `axis`.
Scaled IntegerBuilder::saturate(Scaled value, ArrayRef<Clamp> reals,
                                std::optional<size_t> axis) {
  if (!holds(value, 32))
    value = narrow(value, 1 << 30);
  size_t count = std::max(reals.size(), value.scales.size());
  Shape shape(getTensorType(value.integers).getRank(), 1);
  if (count > 1)
    shape[value.axis ? *value.axis : *axis] = static_cast<int64_t>(count);
  for (bool isUpper : {false, true}) {
    std::vector<double> limits;
    for (size_t i : llvm::seq(count)) {
      Clamp real = reals[i % reals.size()];
      double steps = (isUpper ? real.max : real.min) /
                     value.scales[i % value.scales.size()];
      limits.push_back(isUpper ? std::ceil(steps) : std::floor(steps));
    }
    if (llvm::none_of(limits, [&](double limit) {
          return (isUpper ? limit : -limit) < value.bound;
        }))
      continue;
    Value limit = createConstant(
        Tensor::copyOf<double>(shape, limits).convertTo(ElementType::I32));
    value.integers = isUpper ? create<MinOp>({value.integers, limit})
                             : create<MaxOp>({value.integers, limit});
  }
  return value;
}

/// Finishes a result that needs no rounding, because it is either the 32-bit
/// sums themselves or floats.
Expected<Value> IntegerBuilder::finishSums(Scaled value, Clamp clamp,
                                           Type elementType) {
  if (isQuantized(elementType) && value.bound > kMaxRescaledWide &&
      !holds(value, 32))
    return makeError("its sums may need more than the 32 bits of its result; "
                     "drop 'output_int32', or use 8-bit activations");
  value =
      saturate(narrow(value, holds(value, 32) ? value.bound : kMaxRescaledWide),
               clamp, std::nullopt);
  RankedTensorType tensor = getTensorType(value.integers);
  QuantParams params{{32, true},
                     {value.scales.begin(), value.scales.end()},
                     std::vector<int32_t>(value.scales.size()),
                     {value.axis}};
  QO_ASSIGN(Type sums, isQuantized(elementType)
                           ? elementType
                           : getQuantizedType(builder.getContext(), params,
                                              tensor.getShape()));
  Value result = StorageCastOp::create(builder, node->getLoc(),
                                       tensor.clone(sums), value.integers);
  if (isQuantized(elementType))
    return result;
  return DequantizeOp::create(builder, node->getLoc(),
                              tensor.clone(elementType), result);
}

Expected<Value> IntegerBuilder::finish(Scaled value, Clamp clamp,
                                       Type elementType) {
  if (!isQuantized(elementType))
    return finishSums(value, clamp, elementType);
  QuantParams params = getQuantParams(elementType);
  auto scales = llvm::to_vector_of<double>(params.scales);
  std::optional<size_t> axis = params.granularity.axis;
  if (params.granularity.blockSize || !llvm::all_equal(params.zeroPoints) ||
      (axis && value.axis && axis != value.axis))
    return makeError(
        "a rescale has one zero point, and scales along one axis; set "
        "'activations.mode' to 'symmetric', or another 'output'");
  std::vector<double> ratios = divide(value.scales, scales);
  if (params.type.bits == 32) {
    if (llvm::any_of(ratios,
                     [](double ratio) { return std::abs(ratio - 1) > 1e-4; }))
      return makeError(
          "only the sums of a convolution or a matmul can have 32 bits");
    return finishSums(value, clamp, elementType);
  }

  SmallVector<Clamp> limits;
  SmallVector<Shape> bounds;
  for (size_t group : llvm::seq(scales.size())) {
    bounds.push_back(
        {params.quantize(clamp.min, group), params.quantize(clamp.max, group)});
    limits.push_back({params.dequantize(bounds.back()[0], group),
                      params.dequantize(bounds.back()[1], group)});
  }
  double largest = value.bound * *llvm::max_element(ratios);
  if (!llvm::all_equal(bounds) ||
      largest >= (holds(value, 64) ? kMaxRescaledWide : kMaxRescaled))
    value = saturate(value, limits, axis);
  bool needsBounds =
      llvm::all_equal(bounds) &&
      bounds.front() != Shape{params.type.getMin(), params.type.getMax()};
  return createRescale(value, scales, axis, elementType,
                       needsBounds ? ShapeRef(bounds.front()) : ShapeRef());
}
