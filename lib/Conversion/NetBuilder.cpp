//===- NetBuilder.cpp - Builds net ops for converted ones -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NetBuilder.h"

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/Verify.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Value NetBuilder::create(StringRef opName, ValueRange operands,
                         ArrayRef<NamedAttribute> attributes,
                         Type elementType) {
  return createInferred(builder, loc, opName, operands, attributes, elementType,
                        failure);
}

Error NetBuilder::takeError() {
  return failure
             ? llvm::createStringError(*std::exchange(failure, std::nullopt))
             : Error::success();
}

Value NetBuilder::createConstant(const Tensor &tensor) {
  return net::createConstant(builder, loc, tensor, "weights");
}

Value NetBuilder::createTranspose(Value value, ShapeRef permutation) {
  return create<TransposeOp>(value, makeInts("permutation", permutation));
}

Value NetBuilder::createReshape(Value value, ShapeRef shape) {
  if (auto earlier = value.getDefiningOp<ReshapeOp>())
    value = earlier.getInput();
  if (getTensorType(value).getShape() == shape && isStatic(shape))
    return value;
  Shape extents(shape);
  llvm::replace(extents, kDynamic, int64_t(-1));
  return create<ReshapeOp>({value, createInts(extents)});
}

Placed NetBuilder::elementwise(StringRef opName, ArrayRef<Placed> operands,
                               ArrayRef<NamedAttribute> attributes,
                               Type elementType) {
  SmallVector<Value> values;
  Shape order = arrangeAlike(operands, values);
  return {create(opName, values, attributes, elementType), order};
}

Placed NetBuilder::concat(ArrayRef<Placed> parts, int64_t axis) {
  SmallVector<Value> values;
  Placed result{nullptr, arrangeAlike(parts, values)};
  result.value = create<ConcatOp>(values, makeInt("axis", result.locate(axis)));
  return result;
}

Placed NetBuilder::cast(const Placed &input, Type elementType) {
  if (getElementType(input) == elementType)
    return input;
  if (!input.value)
    return {nullptr, input.order,
            input.constant.convertTo(getStorageType(elementType))};
  return elementwise(CastOp::getOperationName(), input, {}, elementType);
}

Placed NetBuilder::bitwise(BitwiseKind kind, const Placed &lhs,
                           const Placed &rhs) {
  return elementwise<BitwiseOp>({lhs, rhs}, makeEnum("kind", kind));
}

Placed NetBuilder::compare(Predicate predicate, const Placed &lhs,
                           const Placed &rhs) {
  return elementwise(CompareOp::getOperationName(), {lhs, rhs},
                     makeEnum("predicate", predicate), builder.getI1Type());
}

Placed NetBuilder::clampIntegers(const Placed &input, int64_t min,
                                 int64_t max) {
  Placed above =
      elementwise<MaxOp>({input, scalarLike(static_cast<double>(min), input)});
  return elementwise<MinOp>(
      {above, scalarLike(static_cast<double>(max), input)});
}

Type NetBuilder::getStepType(Type stored, double zeroPoint) {
  QuantParams params{
      {stored.getIntOrFloatBitWidth(), !stored.isUnsignedInteger()},
      {1},
      {static_cast<int32_t>(zeroPoint)}};
  Expected<Type> type = getQuantizedType(stored.getContext(), params, {});
  if (type)
    return *type;
  failure = failure.value_or(toString(type.takeError()));
  return stored;
}

Value NetBuilder::viewAs(Value value, Type elementType) {
  if (getElementTypeOrSelf(value) == elementType)
    return value;
  return StorageCastOp::create(builder, loc,
                               getTensorType(value).clone(elementType), value);
}

void NetBuilder::keepAsTyped(Operation *op) {
  op->walk([&](Operation *user) {
    for (Value operand : user->getOperands())
      if (isHeld(operand.getType()) && getElementTypeOrSelf(operand).isF64())
        define(operand, cast(lookUp(operand), builder.getF64Type()));
  });
  keep(op);
}
