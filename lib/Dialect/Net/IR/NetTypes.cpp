//===- NetTypes.cpp - Between MLIR types and ours -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/NetTypes.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::quant;
using namespace quantopt;

static std::optional<ElementType> findElementType(Type type) {
  if (type.isSignlessInteger(1))
    return ElementType::Bool;
  if (type.isBF16())
    return ElementType::BF16;
  if (!isa<Float16Type, Float32Type, Float64Type, IntegerType>(type) ||
      type.isSignedInteger())
    return std::nullopt;
  for (ElementType candidate : kAllElementTypes)
    if (getByteWidth(candidate) * 8 == type.getIntOrFloatBitWidth() &&
        isFloat(candidate) == isa<FloatType>(type) &&
        isUnsigned(candidate) == type.isUnsignedInteger())
      return candidate;
  return std::nullopt;
}

static QuantType getQuantType(QuantizedType type) {
  QuantType result{type.getStorageTypeIntegralWidth(), type.isSigned()};
  result.isNarrow = type.getStorageTypeMin() != result.getMin();
  return result;
}

bool net::isQuantized(Type type) {
  return isa<UniformQuantizedType, UniformQuantizedPerAxisType,
             UniformQuantizedSubChannelType>(getElementTypeOrSelf(type));
}

bool net::isPlain(Type type) {
  return findElementType(getElementTypeOrSelf(type)).has_value();
}

bool net::isHeld(Type type) {
  return isa<RankedTensorType>(type) && (isPlain(type) || isQuantized(type));
}

bool net::isUnknown(Type type) {
  return isa<NoneType>(type) ||
         (isa<UnrankedTensorType>(type) && isPlain(type));
}

bool net::isF32Tensor(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.getElementType().isF32();
}

ElementType net::getStorageType(Type type) {
  type = getElementTypeOrSelf(type);
  if (auto quantized = dyn_cast<QuantizedType>(type))
    return getQuantType(quantized).getStorageType();
  assert(isPlain(type) && "the verifier admits no other type");
  return findElementType(type).value_or(ElementType::F32);
}

Type net::getPlainType(MLIRContext *context, ElementType type) {
  switch (type) {
  case ElementType::F16:
    return Float16Type::get(context);
  case ElementType::BF16:
    return BFloat16Type::get(context);
  case ElementType::F32:
    return Float32Type::get(context);
  case ElementType::F64:
    return Float64Type::get(context);
  case ElementType::Bool:
    return IntegerType::get(context, 1);
  default:
    return IntegerType::get(context, getByteWidth(type) * 8,
                            isUnsigned(type) ? IntegerType::Unsigned
                                             : IntegerType::Signless);
  }
}

/// Saturates, so that a zero point that is out of range stays out of range.
static int32_t narrowZeroPoint(int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

QuantParams net::getQuantParams(Type type) {
  auto quantized = cast<QuantizedType>(getElementTypeOrSelf(type));
  QuantParams params{.type = getQuantType(quantized)};
  if (auto whole = dyn_cast<UniformQuantizedType>(quantized)) {
    params.scales = {static_cast<float>(whole.getScale())};
    params.zeroPoints = {narrowZeroPoint(whole.getZeroPoint())};
  } else if (auto perAxis = dyn_cast<UniformQuantizedPerAxisType>(quantized)) {
    params.scales.assign(perAxis.getScales().begin(),
                         perAxis.getScales().end());
    llvm::transform(perAxis.getZeroPoints(),
                    std::back_inserter(params.zeroPoints), narrowZeroPoint);
    params.granularity.axis = perAxis.getQuantizedDimension();
  } else {
    auto blocked = cast<UniformQuantizedSubChannelType>(quantized);
    llvm::append_range(params.scales, blocked.getScales().getValues<float>());
    for (const APInt &zero : blocked.getZeroPoints().getValues<APInt>())
      params.zeroPoints.push_back(narrowZeroPoint(
          params.type.isSigned ? zero.getSExtValue()
                               : static_cast<int64_t>(zero.getZExtValue())));
    for (auto [axis, size] : blocked.getBlockSizeInfo())
      if (size > params.granularity.blockSize)
        params.granularity = {axis, size};
  }
  return params;
}

static Error checkParams(const QuantParams &params, ShapeRef shape) {
  if (!llvm::is_contained({2U, 4U, 8U, 16U, 32U}, params.type.bits))
    return makeError("quantized types have 2, 4, 8, 16 or 32 bits, not {0}",
                     params.type.bits);
  std::optional<size_t> axis = params.granularity.axis;
  if (axis && *axis >= shape.size())
    return makeError("the quantized axis {0} is out of range for rank {1}",
                     *axis, shape.size());
  if (params.granularity.blockSize && !isStatic(shape))
    return makeError("blocks need a static shape, not {0}", formatShape(shape));
  int64_t groups = getNumElements(params.granularity.getGroupShape(shape));
  if (isDynamic(groups))
    return makeError("the quantized axis needs a static extent");
  if (groups == 0 || std::ssize(params.scales) != groups ||
      std::ssize(params.zeroPoints) != groups)
    return makeError("shape {0} needs {1} scales and zero points, not {2} and "
                     "{3}",
                     formatShape(shape), groups, params.scales.size(),
                     params.zeroPoints.size());
  for (float scale : params.scales)
    if (!std::isfinite(scale) || scale <= 0)
      return makeError("scale {0:e} is not a positive, finite f32", scale);
  for (int32_t zeroPoint : params.zeroPoints)
    if (zeroPoint < params.type.getMin() || zeroPoint > params.type.getMax())
      return makeError("zero point {0} is outside the range of {1}", zeroPoint,
                       params.type.str());
  return Error::success();
}

/// Builds upstream's sub-channel type, with blocks of 1 along all axes but the
/// quantized one.
static Type getBlockedType(unsigned flags, IntegerType storage, Type expressed,
                           const QuantParams &params, ShapeRef shape) {
  Shape groups = params.granularity.getGroupShape(shape);
  auto axes = llvm::to_vector(llvm::seq(static_cast<int32_t>(shape.size())));
  Shape sizes(shape.size(), 1);
  sizes[params.granularity.axis.value_or(0)] = params.granularity.blockSize;
  SmallVector<APInt> zeroPoints;
  for (int32_t zeroPoint : params.zeroPoints)
    zeroPoints.emplace_back(storage.getWidth(), zeroPoint,
                            params.type.isSigned);
  return UniformQuantizedSubChannelType::get(
      flags, storage, expressed,
      DenseElementsAttr::get(RankedTensorType::get(groups, expressed),
                             ArrayRef(params.scales)),
      DenseElementsAttr::get(RankedTensorType::get(groups, storage),
                             zeroPoints),
      axes, sizes, params.type.getMin(), params.type.getMax());
}

Expected<Type> net::getQuantizedType(MLIRContext *context,
                                     const QuantParams &params,
                                     ShapeRef shape) {
  QO_TRY(checkParams(params, shape));
  unsigned flags = params.type.isSigned ? QuantizationFlags::Signed : 0;
  // Signless storage is what the parser makes of both `i8` and `u8`.
  auto storage = IntegerType::get(context, params.type.bits);
  Type expressed = Float32Type::get(context);
  int64_t min = params.type.getMin();
  int64_t max = params.type.getMax();
  if (!params.granularity.axis)
    return UniformQuantizedType::get(flags, storage, expressed,
                                     params.scales[0], params.zeroPoints[0],
                                     min, max);
  if (params.granularity.blockSize)
    return getBlockedType(flags, storage, expressed, params, shape);
  return UniformQuantizedPerAxisType::get(
      flags, storage, expressed, llvm::to_vector_of<double>(params.scales),
      llvm::to_vector_of<int64_t>(params.zeroPoints),
      static_cast<int32_t>(*params.granularity.axis), min, max);
}

Error net::checkTensorType(RankedTensorType type) {
  QO_TRY(checkShape(type.getShape()));
  if (!isQuantized(type))
    return Error::success();
  auto quantized = cast<QuantizedType>(type.getElementType());
  if (!quantized.getExpressedType().isF32())
    return makeError("quantized types must express f32");
  QuantParams params = getQuantParams(type);
  QO_TRY(checkParams(params, type.getShape()));
  if (quantized.getStorageTypeMin() != params.type.getMin() ||
      quantized.getStorageTypeMax() != params.type.getMax())
    return makeError("a quantized type must span its storage type, or all of "
                     "it but the lowest value");
  if (auto blocked = dyn_cast<UniformQuantizedSubChannelType>(quantized))
    if (blocked.getScales().getType().getShape() !=
        ShapeRef(params.granularity.getGroupShape(type.getShape())))
      return makeError("blocks must have size 1 along all axes but one");
  return Error::success();
}
