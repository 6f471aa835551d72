//===- CoreOps.cpp - Constants and casts ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/CoreOps.h"

#include "OpSupport.h"
#include "quantopt/Dialect/Net/IR/Constants.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/CoreOps.cpp.inc"

void NetDialect::registerCoreOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/CoreOps.cpp.inc"
      >();
}

ParseResult ConstantOp::parse(OpAsmParser &parser, OperationState &result) {
  ElementsAttr value;
  if (parser.parseOptionalAttrDict(result.attributes) ||
      parser.parseAttribute(value))
    return failure();
  Type type = value.getType();
  if (succeeded(parser.parseOptionalKeyword("as")) && parser.parseType(type))
    return failure();
  result.getOrAddProperties<Properties>().value = value;
  result.addTypes(type);
  return success();
}

void ConstantOp::print(OpAsmPrinter &printer) {
  printer.printOptionalAttrDict((*this)->getAttrs(), {getValueAttrName()});
  printer << ' ' << getValue();
  if (getType() != getValue().getType())
    printer << " as " << getType();
}

static Error checkConstant(ConstantOp op) {
  QO_TRY(checkTensorTypes(op));
  QO_TRY(checkElementsAttr(op.getValue()));
  Type stored = op.getType().clone(
      getPlainType(op.getContext(), getStorageType(op.getType())));
  bool isWidened =
      isF32Tensor(op) &&
      isHalf(getStorageType(op.getValue().getElementType())) &&
      op.getValue().getShapedType().getShape() == op.getType().getShape();
  if (op.getValue().getType() != stored && !isWidened)
    return makeError("the value must have type {0}", stored);
  return Error::success();
}

LogicalResult ConstantOp::verify() {
  return reportInvalid(*this, checkConstant(*this));
}

OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

LogicalResult QuantizeOp::verify() {
  return reportInvalid(*this, checkTensorTypes(*this));
}

LogicalResult DequantizeOp::verify() {
  return reportInvalid(*this, checkTensorTypes(*this));
}

LogicalResult RequantizeOp::verify() {
  return reportInvalid(*this, checkTensorTypes(*this));
}

LogicalResult StorageCastOp::verify() {
  Type from = getInput().getType();
  if (isQuantized(from) == isQuantized(getType()) ||
      getStorageType(from) != getStorageType(getType()))
    return emitOpError("must cast between a quantized type and its storage");
  return reportInvalid(*this, checkTensorTypes(*this));
}

Expected<Shape> CastOp::inferShape(const ShapeQuery &query) {
  return query.getShape(getInput());
}

Expected<Shape> BarrierOp::inferShape(const ShapeQuery &query) {
  if (getKind() == BarrierKind::Pool && getType().getRank() < 3)
    return makeError("a pool needs a spatial axis; use the kind 'max'");
  return query.getShape(getInput());
}
