//===- EncodedOps.cpp - What a layer on floats reads rounded --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/EncodedOps.h"

#include "OpSupport.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/EncodedOps.cpp.inc"

void NetDialect::registerEncodedOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/EncodedOps.cpp.inc"
      >();
}

static Error checkParts(Operation *op, const Encoding &encoding) {
  QO_TRY(checkTensorTypes(op));
  QO_TRY(encoding.check());
  ShapeRef shape = getTensorType(op->getResult(0)).getShape();
  if (encoding.isPacked && (shape.size() != 2 || getNumElements(shape) == 0))
    return makeError("packed elements need a result of rank 2 with elements");
  if (encoding.block.axis && *encoding.block.axis >= shape.size())
    return makeError("the axis {0} is out of range for rank {1}",
                     *encoding.block.axis, shape.size());
  SmallVector<TensorDesc, 3> parts = encoding.describeParts(shape);
  if (encoding.layout != BlockType::None &&
      (shape[1] % encoding.block.blockSize != 0 || op->getNumOperands() != 1))
    return makeError("{0} needs rows of whole blocks of {1}, and only the data",
                     getName(encoding.layout), encoding.block.blockSize);
  if (parts.size() != op->getNumOperands())
    return makeError("needs zero points if its encoding says 'zero_point', and "
                     "only then");
  for (auto [operand, part, name] :
       llvm::zip(op->getOperands(), parts,
                 std::array{"the data", "the scales", "the zero points"}))
    if (Type type = RankedTensorType::get(
            part.shape, getPlainType(op->getContext(), part.elementType));
        operand.getType() != type)
      return makeError("{0} must have type {1}", name, type);
  return Error::success();
}

LogicalResult DecodeOp::verify() {
  return reportInvalid(*this, checkParts(*this, getFormat()));
}

std::optional<EncodedTensor> DecodeOp::readConstants() {
  EncodedTensor weights{getFormat(), Shape(getType().getShape())};
  for (Value operand : getOperands())
    if (!weights.parts.emplace_back(getConstant(operand)))
      return std::nullopt;
  return weights;
}

LogicalResult RoundDynamicOp::verify() {
  if (getBlock() && getType().getRank() == 0)
    return emitOpError("needs a last axis for its blocks");
  return reportInvalid(*this, checkTensorTypes(*this));
}

Encoding UnpackOp::getFormat() {
  auto bits = static_cast<unsigned>(getBits());
  return Encoding::getPacked(bits,
                             getSteps().getType().getDimSize(2) * 8 / bits,
                             getZeroPoints() != nullptr);
}

LogicalResult UnpackOp::verify() {
  if (!llvm::is_contained({2, 4, 8}, getBitsAttr().getInt()) ||
      getSteps().getType().getRank() != 3 ||
      getSteps().getType().getDimSize(2) > INT32_MAX)
    return emitOpError("needs 2, 4 or 8 bits, and steps of rank 3");
  return reportInvalid(*this, checkParts(*this, getFormat()));
}

SmallVector<ElementsAttr, 3>
net::makeElementsAttrs(MLIRContext *context, const EncodedTensor &weights,
                       const Twine &name) {
  SmallVector<ElementsAttr, 3> parts;
  for (auto [part, suffix] :
       llvm::zip(weights.parts, std::array{"", ".scales", ".zero_points"}))
    parts.push_back(makeElementsAttr(context, part, name + suffix));
  return parts;
}

Value net::createDecode(OpBuilder &builder, Location loc,
                        const Encoding &encoding, ShapeRef shape,
                        ArrayRef<ElementsAttr> parts) {
  SmallVector<Value, 3> operands;
  for (ElementsAttr part : parts)
    operands.push_back(ConstantOp::create(builder, loc, part.getType(), part));
  return DecodeOp::create(builder, loc,
                          RankedTensorType::get(shape, builder.getF32Type()),
                          operands.front(), ArrayRef(operands).drop_front(),
                          EncodingAttr::get(builder.getContext(), encoding));
}

Value net::createDecode(OpBuilder &builder, Location loc,
                        const EncodedTensor &weights, const Twine &name) {
  return createDecode(builder, loc, weights.encoding, weights.shape,
                      makeElementsAttrs(builder.getContext(), weights, name));
}

Value net::createDecode(OpBuilder &builder, Value weights) {
  auto encoded = EncodedTensor::get(getConstant(weights),
                                    getQuantParams(weights.getType()));
  // The integers stay in their attribute, so that they are not stored twice.
  SmallVector<ElementsAttr, 3> parts{
      weights.getDefiningOp<ConstantOp>().getValue()};
  for (auto [part, name] : llvm::zip(llvm::drop_begin(encoded.parts),
                                     std::array{"scales", "zero_points"}))
    parts.push_back(makeElementsAttr(builder.getContext(), part, name));
  return createDecode(builder, weights.getLoc(), encoded.encoding,
                      encoded.shape, parts);
}

BlockType net::findLayout(Operation *root) {
  BlockType found = BlockType::None;
  root->walk(
      [&](DecodeOp op) { found = std::max(found, op.getFormat().layout); });
  return found;
}

bool net::isFixed(Value value) {
  auto decode = value.getDefiningOp<DecodeOp>();
  return decode ? llvm::all_of(decode.getOperands(), isConstant)
                : isConstant(value);
}

std::optional<QuantParams> net::findQuantParams(Value value) {
  if (isQuantized(value.getType()))
    return getQuantParams(value.getType());
  if (auto decode = value.getDefiningOp<DecodeOp>();
      decode && !decode.getFormat().isPacked)
    if (std::optional<EncodedTensor> weights = decode.readConstants())
      return weights->getParams();
  return std::nullopt;
}

bool net::roundsDynamically(Operation *layer) {
  return isa<MatMulOp, RecurrentOp>(layer) &&
         layer->getOperand(0).getDefiningOp<RoundDynamicOp>();
}

void net::setRoundsDynamically(Operation *layer, bool rounds) {
  if (!isa<MatMulOp, RecurrentOp>(layer))
    return;
  if (auto cell = dyn_cast<RecurrentOp>(layer))
    cell.setRoundsHidden(rounds);
  Value input = layer->getOperand(0);
  auto existing = input.getDefiningOp<RoundDynamicOp>();
  if (existing && !rounds) {
    layer->setOperand(0, existing.getInput());
    if (existing->use_empty())
      existing.erase();
  } else if (!existing && rounds) {
    OpBuilder builder(layer);
    // The kernel for packed weights rounds its input in the same blocks.
    IntegerAttr block;
    if (auto weights = layer->getOperand(1).getDefiningOp<DecodeOp>();
        weights && weights.getFormat().isPacked)
      block = builder.getI64IntegerAttr(weights.getFormat().block.blockSize);
    layer->setOperand(0, RoundDynamicOp::create(builder, layer->getLoc(),
                                                input.getType(), input, block));
  }
}

Value net::skipDynamicRounding(Value value) {
  auto rounding = value.getDefiningOp<RoundDynamicOp>();
  return rounding ? Value(rounding.getInput()) : value;
}
