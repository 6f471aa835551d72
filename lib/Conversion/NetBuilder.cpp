//===- NetBuilder.cpp - Builds net ops for converted ones -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NetBuilder.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Value NetBuilder::create(StringRef opName, ValueRange operands,
                         ArrayRef<NamedAttribute> attributes) {
  Operation *op = builder.create(OperationState(
      loc, opName, operands, operands.front().getType(), attributes));
  Value result = op->getResult(0);
  if (Expected<Shape> shape =
          cast<NodeOpInterface>(op).inferShape(ShapeQuery()))
    result.setType(getTensorType(result).clone(*shape));
  else
    failure = failure.value_or(toString(shape.takeError()));
  return result;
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
                               ArrayRef<NamedAttribute> attributes) {
  SmallVector<Value> values;
  Shape order = arrangeAlike(operands, values);
  return {create(opName, values, attributes), order};
}

Placed NetBuilder::concat(ArrayRef<Placed> parts, int64_t axis) {
  SmallVector<Value> values;
  Placed result{nullptr, arrangeAlike(parts, values)};
  result.value = create<ConcatOp>(values, makeInt("axis", result.locate(axis)));
  return result;
}
