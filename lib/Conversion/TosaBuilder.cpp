//===- TosaBuilder.cpp - Builds TOSA ops ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TosaBuilder.h"

#include "Conversions.h"
#include "StandIns.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Support/StridedLoop.h"

using namespace mlir;
using namespace quantopt;
using net::getTensorType;

static int64_t getOffsetOf(ElementType type) {
  return isUnsigned(type) && getByteWidth(type) <= 2
             ? int64_t(1) << (8 * getByteWidth(type) - 1)
             : 0;
}

int64_t TosaBuilder::getOffset(Type type) {
  return getOffsetOf(net::getStorageType(type));
}

Type TosaBuilder::getElementType(Type type) {
  Type plain = net::getPlainType(type.getContext(), net::getStorageType(type));
  // TOSA has no i64. The only i64 values left by now are indices, which fit
  // i32.
  if (plain.isInteger(64))
    return IntegerType::get(type.getContext(), 32);
  return plain.isUnsignedInteger()
             ? IntegerType::get(type.getContext(),
                                plain.getIntOrFloatBitWidth())
             : plain;
}

Expected<int64_t> TosaBuilder::getZeroPoint(Type type) {
  if (!net::isQuantized(type))
    return 0;
  std::vector<int32_t> zeroPoints = net::getQuantParams(type).zeroPoints;
  int64_t zeroPoint = zeroPoints.front() - getOffset(type);
  if (!llvm::all_equal(zeroPoints) ||
      (zeroPoint != 0 && !getElementType(type).isInteger(8)))
    return makeError("TOSA has one zero point for an 8-bit tensor, and none "
                     "for others; quantize with 'target=tosa'");
  return zeroPoint;
}

Tensor TosaBuilder::toSigned(const Tensor &stored) {
  if (stored.getElementType() == ElementType::I64)
    return stored.convertTo(ElementType::F64).convertTo(ElementType::I32);
  int64_t offset = getOffsetOf(stored.getElementType());
  if (offset == 0)
    return stored;
  Tensor moved = stored.convertTo(ElementType::I64);
  for (int64_t &value : moved.getValues<int64_t>())
    value -= offset;
  return moved.convertTo(offset == 128 ? ElementType::I8 : ElementType::I16);
}

Value TosaBuilder::create(StringRef opName, ValueRange operands, ShapeRef shape,
                          Type elementType,
                          ArrayRef<NamedAttribute> attributes) {
  return builder
      .create(OperationState(loc, opName, operands,
                             RankedTensorType::get(shape, elementType),
                             attributes))
      ->getResult(0);
}

Value TosaBuilder::createDense(DenseElementsAttr values) {
  return create(tosa::ConstOp::getOperationName(), {},
                values.getType().getShape(), values.getElementType(),
                {{"values", values}});
}

Value TosaBuilder::createConstant(const Tensor &tensor) {
  auto type = RankedTensorType::get(
      tensor.getShape(),
      net::getPlainType(builder.getContext(), tensor.getElementType()));
  // Some upstream passes cannot read a resource, so the attribute is dense.
  return createDense(
      tensor.getElementType() == ElementType::Bool
          ? DenseElementsAttr::get(type,
                                   ArrayRef<bool>(tensor.getValues<bool>()))
          : DenseElementsAttr::getFromRawBuffer(type, tensor.getBytes()));
}

Value TosaBuilder::createVector(ArrayRef<double> values, Type elementType) {
  if (net::isPlain(elementType))
    return createConstant(
        Tensor::vectorOf(values).convertTo(net::getStorageType(elementType)));
  auto wide = llvm::map_to_vector(values, [&](double value) {
    return APInt(elementType.getIntOrFloatBitWidth(),
                 static_cast<int64_t>(value), /*isSigned=*/true);
  });
  return createDense(DenseElementsAttr::get(
      RankedTensorType::get(std::ssize(values), elementType), wide));
}

Value TosaBuilder::createShape(ShapeRef values) {
  return tosa::ConstShapeOp::create(
      builder, loc,
      tosa::shapeType::get(builder.getContext(),
                           static_cast<int>(values.size())),
      builder.getIndexTensorAttr(values));
}

Value TosaBuilder::tryCreateNibbles(const Tensor &weights) {
  SmallVector<APInt, 0> nibbles;
  for (int8_t weight : weights.getValues<int8_t>()) {
    if (std::abs(weight) > 7)
      return nullptr;
    nibbles.emplace_back(4, weight, /*isSigned=*/true);
  }
  auto type = RankedTensorType::get(weights.getShape(), builder.getI4Type());
  return createDense(DenseElementsAttr::get(type, nibbles));
}

NamedAttribute TosaBuilder::makeNearestMode() {
  return {"mode",
          tosa::ResizeModeAttr::get(builder.getContext(),
                                    tosa::ResizeMode::NEAREST_NEIGHBOR)};
}

bool quantopt::resizesToNearest(Operation *op) {
  return cast<tosa::ResizeOp>(op).getMode() ==
         tosa::ResizeMode::NEAREST_NEIGHBOR;
}

bool quantopt::roundsTwice(Operation *op) {
  return cast<tosa::RescaleOp>(op).getRoundingMode() ==
         tosa::RoundingMode::DOUBLE_ROUND;
}

Value TosaBuilder::createTranspose(Value value, ShapeRef permutation) {
  if (std::optional<int64_t> limit =
          target.getTosaOp(tosa::TransposeOp::getOperationName()).maxExtent)
    if (Value inParts = transposeInParts(value, permutation, *limit, *this))
      return inParts;
  return create(tosa::TransposeOp::getOperationName(), value,
                permute(getTensorType(value).getShape(), permutation),
                getElementTypeOrSelf(value),
                {{"perms", builder.getDenseI32ArrayAttr(
                               llvm::to_vector_of<int32_t>(permutation))}});
}

Value TosaBuilder::createReshape(Value value, ShapeRef shape) {
  if (auto earlier = value.getDefiningOp<tosa::ReshapeOp>())
    value = earlier.getInput1();
  if (getTensorType(value).getShape() == shape)
    return value;
  return create(tosa::ReshapeOp::getOperationName(),
                {value, createShape(shape)}, shape,
                getElementTypeOrSelf(value));
}

Placed TosaBuilder::elementwise(StringRef opName, ArrayRef<Placed> operands,
                                Type elementType,
                                ArrayRef<NamedAttribute> attributes) {
  SmallVector<Value> values;
  Shape order = arrangeAlike(operands, values);
  Shape shape;
  for (Value value : values)
    shape = cantFail(broadcastShapes(shape, getTensorType(value).getShape()));
  if (!elementType)
    elementType = getElementTypeOrSelf(values.back());
  if (opName == tosa::MulOp::getOperationName())
    values.push_back(createVector(0.0, builder.getI8Type()));
  return {create(opName, values, shape, elementType, attributes), order};
}

Placed TosaBuilder::cast(const Placed &input, Type elementType) {
  if (!input.value && !isFloat(input.constant.getElementType()))
    return {nullptr, input.order,
            input.constant.convertTo(net::getStorageType(elementType))};
  return input.value && getElementTypeOrSelf(input.value) == elementType
             ? input
             : elementwise(tosa::CastOp::getOperationName(), input,
                           elementType);
}

Placed TosaBuilder::clamp(const Placed &input, double min, double max) {
  Value value = arrange(input);
  Type type = getElementTypeOrSelf(value);
  // CLAMP takes no i32.
  if (type.isInteger(32)) {
    Placed above = elementwise(tosa::MaximumOp::getOperationName(),
                               {input, scalarLike(min, input)});
    return elementwise(tosa::MinimumOp::getOperationName(),
                       {above, scalarLike(max, input)});
  }
  auto toAttr = [&](double limit) -> Attribute {
    if (type.isInteger())
      return builder.getIntegerAttr(type, static_cast<int64_t>(limit));
    return builder.getFloatAttr(type, limit);
  };
  return {create(tosa::ClampOp::getOperationName(), value,
                 getTensorType(value).getShape(), type,
                 {{"min_val", toAttr(min)}, {"max_val", toAttr(max)}}),
          input.order};
}

Placed TosaBuilder::rescale(const Placed &input, ArrayRef<FixedPoint> ratios,
                            int64_t axis, const RescaleParams &params,
                            Type type) {
  Shape order = ratios.size() > 1 ? input.getOrderWithLast(axis) : input.order;
  Value value = arrange(input, order);
  Type from = getElementTypeOrSelf(value);
  std::vector<double> multipliers, shifts;
  for (FixedPoint ratio : ratios) {
    multipliers.push_back(ratio.multiplier);
    shifts.push_back(ratio.shift);
  }
  Value result = create(
      tosa::RescaleOp::getOperationName(),
      {value,
       createVector(multipliers,
                    builder.getIntegerType(from.isInteger(48) ? 16 : 32)),
       createVector(shifts, builder.getI8Type()),
       createVector(static_cast<double>(params.inputZeroPoint), from),
       createVector(static_cast<double>(params.outputZeroPoint), type)},
      getTensorType(value).getShape(), type,
      {{"scale32", builder.getBoolAttr(!from.isInteger(48))},
       {"rounding_mode",
        tosa::RoundingModeAttr::get(builder.getContext(),
                                    params.roundsTwice
                                        ? tosa::RoundingMode::DOUBLE_ROUND
                                        : tosa::RoundingMode::SINGLE_ROUND)},
       {"per_channel", builder.getBoolAttr(ratios.size() > 1)},
       {"input_unsigned", builder.getBoolAttr(false)},
       {"output_unsigned", builder.getBoolAttr(false)}});
  return {result, order};
}

Placed TosaBuilder::narrow(const Placed &input, Type type, int shift) {
  if (shift == 0 && getElementType(input) == type)
    return input;
  return rescale(input, FixedPoint{1 << 30, 30 + shift}, 0, {}, type);
}

Placed TosaBuilder::lookUpIn(const Tensor &entries, const Placed &input) {
  bool isWide = entries.getElementType() == ElementType::I16;
  if (isWide && !target.hasTosaOp(tosa::TableOp::getOperationName(), 16))
    return interpolateByBytes(entries, input, *this);
  Value &constant = tables[builder.getStringAttr(entries.viewBytes())];
  if (!constant)
    constant = createConstant(entries);
  Value value = arrange(input);
  return {create(tosa::TableOp::getOperationName(), {value, constant},
                 getTensorType(value).getShape(),
                 builder.getIntegerType(isWide ? 32 : 8)),
          input.order};
}

Placed TosaBuilder::select(const Placed &condition, const Placed &chosen,
                           const Placed &otherwise) {
  StringRef name = tosa::SelectOp::getOperationName();
  if (!target.hasTosaOp(name, 1) && !condition.value &&
      getElementType(chosen).isInteger())
    return selectByProducts(condition, chosen, otherwise, *this);
  return elementwise(name, {condition, chosen, otherwise});
}

Placed TosaBuilder::reduce(StringRef opName, Placed input, ShapeRef axes) {
  for (int64_t axis : axes) {
    Value value = arrange(input);
    Shape shape(getTensorType(value).getShape());
    shape[input.locate(axis)] = 1;
    input = {create(opName, value, shape, getElementTypeOrSelf(value),
                    {{"axis", builder.getI32IntegerAttr(
                                  static_cast<int32_t>(input.locate(axis)))}}),
             input.order};
  }
  return input;
}

Placed TosaBuilder::concat(ArrayRef<Placed> parts, int64_t axis) {
  // TOSA's 8K level allows at most this many operands.
  constexpr size_t kMaxParts = 64;
  if (parts.size() == 1)
    return parts.front();
  if (parts.size() > kMaxParts)
    return concat({concat(parts.take_front(parts.size() / 2), axis),
                   concat(parts.drop_front(parts.size() / 2), axis)},
                  axis);
  SmallVector<Value> values;
  Placed result{nullptr, arrangeAlike(parts, values)};
  int64_t position = result.locate(axis);
  Shape shape(getTensorType(values.front()).getShape());
  for (Value value : llvm::drop_begin(values))
    shape[position] += getTensorType(value).getDimSize(position);
  result.value = create(
      tosa::ConcatOp::getOperationName(), values, shape,
      getElementTypeOrSelf(values.front()),
      {{"axis", builder.getI32IntegerAttr(static_cast<int32_t>(position))}});
  return result;
}

Placed TosaBuilder::slice(const Placed &input, int64_t axis, int64_t start,
                          int64_t count) {
  Shape shape = permute(input.getShape(), input.order);
  int64_t position = input.locate(axis);
  if (std::exchange(shape[position], count) == count)
    return input;
  if (!input.value) {
    Tensor part({input.constant.getElementType(), shape});
    Shape strides = input.constant.getDesc().getStrides();
    StridedCopy(shape, part.getElementType(),
                {strides, start * strides[position]},
                {part.getDesc().getStrides()})
        .run(input.constant, part);
    return {nullptr, input.order, part};
  }
  Shape starts(shape.size(), 0);
  starts[position] = start;
  return {create(tosa::SliceOp::getOperationName(),
                 {input.value, createShape(starts), createShape(shape)}, shape,
                 getElementTypeOrSelf(input.value)),
          input.order};
}

Placed TosaBuilder::pad(const Placed &input, int64_t axis, int64_t before,
                        int64_t after, double fill) {
  Value value = arrange(input);
  Type type = getElementTypeOrSelf(value);
  TensorDesc desc{.shape = Shape(getTensorType(value).getShape())};
  // Upstream's level check refuses the padding of more than three axes.
  AxisSplit split = desc.splitAt(input.locate(axis));
  int64_t extent = desc.shape[input.locate(axis)] += before + after;
  Value padded = create(
      tosa::PadOp::getOperationName(),
      {createReshape(value, {split.outer, split.extent, split.inner}),
       createShape({0, 0, before, after, 0, 0}), createVector(fill, type)},
      {split.outer, extent, split.inner}, type);
  return {createReshape(padded, desc.shape), input.order};
}

Placed TosaBuilder::broadcast(const Placed &input, ShapeRef shape) {
  Placed expanded =
      reshape(input, expandToRank(input.getShape(), shape.size()));
  Shape multiples;
  for (auto [from, to] : llvm::zip_equal(expanded.getShape(), shape))
    multiples.push_back(to / from);
  if (getNumElements(multiples) == 1)
    return expanded;
  Value value = arrange(expanded);
  return {create(tosa::TileOp::getOperationName(),
                 {value, createShape(permute(multiples, expanded.order))},
                 permute(shape, expanded.order), getElementTypeOrSelf(value)),
          expanded.order};
}

Placed TosaBuilder::gather(const Placed &input, int64_t axis,
                           const Placed &indices) {
  Value value = arrange(input);
  TensorDesc desc{.shape = Shape(getTensorType(value).getShape())};
  AxisSplit split = desc.splitAt(input.locate(axis));
  int64_t count = desc.shape[input.locate(axis)] = indices.getShape().front();
  Value rows = createReshape(value, {split.outer, split.extent, split.inner});
  Value picked =
      create(tosa::GatherOp::getOperationName(),
             {rows, arrange(broadcast(indices, {split.outer, count}), {0, 1})},
             {split.outer, count, split.inner}, getElementTypeOrSelf(value));
  return {createReshape(picked, desc.shape), input.order};
}

Placed TosaBuilder::gather(const Placed &input, int64_t axis,
                           ShapeRef indices) {
  if (llvm::equal(indices, llvm::seq(indices.front(),
                                     indices.front() + std::ssize(indices))))
    return slice(input, axis, indices.front(), std::ssize(indices));
  if (!target.hasTosaOp(tosa::GatherOp::getOperationName(),
                        getElementType(input).getIntOrFloatBitWidth()))
    return gatherBySlices(input, axis, indices, *this);
  return gather(
      input, axis,
      Placed::of(Tensor::vectorOf(indices).convertTo(ElementType::I32)));
}
