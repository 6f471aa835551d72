//===- TosaReader.cpp - The operands of a TOSA op -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TosaReader.h"

#include "mlir/IR/Matchers.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Shape quantopt::getChannelsFirst(size_t rank) {
  Shape order = getIdentity(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Shape quantopt::splitEnds(ShapeRef pairs) {
  Shape ends;
  for (size_t end : {0, 1})
    for (size_t i = end; i < pairs.size(); i += 2)
      ends.push_back(pairs[i]);
  return ends;
}

Type quantopt::getHeldType(Type type) {
  type = getElementTypeOrSelf(type);
  if (type.isInteger(4) || type.isInteger(48))
    return IntegerType::get(type.getContext(), type.isInteger(4) ? 8 : 64);
  return type;
}

TosaReader::TosaReader(Operation *op, NetBuilder &net)
    : op(op), net(net), name(op->getName().getStringRef()) {
  // TOSA has no f64. PyTorch widens variances and comparisons to it.
  for (Value operand : op->getOperands()) {
    if (!getElementTypeOrSelf(operand).isF64())
      continue;
    Placed placed = net.lookUp(operand);
    if (placed.value && net.getElementType(placed).isF64()) {
      staysNarrow = false;
      return;
    }
    staysNarrow |= placed.value != nullptr;
  }
  if (name == "tosa.cast")
    staysNarrow |= getElementTypeOrSelf(op->getOperand(0)).isF32() &&
                   read(0).value != nullptr;
}

Type TosaReader::chooseType(Value value) const {
  Type type = getHeldType(value.getType());
  return type.isF64() && staysNarrow ? net.builder.getF32Type() : type;
}

Placed TosaReader::read(unsigned operand) const {
  Value value = op->getOperand(operand);
  return net.cast(net.lookUp(value), chooseType(value));
}

SmallVector<Placed> TosaReader::readAll() const {
  return llvm::map_to_vector(llvm::seq(op->getNumOperands()),
                             [&](unsigned index) { return read(index); });
}

Shape TosaReader::readShape(unsigned operand) const {
  DenseIntElementsAttr values;
  if (!matchPattern(op->getOperand(operand), m_Constant(&values)))
    return {};
  return llvm::to_vector<6>(values.getValues<int64_t>());
}

std::optional<double> TosaReader::readNumber(unsigned operand) const {
  Tensor constant = read(operand).constant;
  if (!constant || constant.getNumElements() != 1)
    return std::nullopt;
  return constant.toVector<double>().front();
}

Placed TosaReader::readWideScalar(unsigned operand) const {
  return net.reshape(net.cast(read(operand), net.builder.getI64Type()), {});
}

Placed TosaReader::readCentered(unsigned operand, unsigned zeroPoint) const {
  Placed input = net.cast(read(operand), net.builder.getI64Type());
  if (readNumber(zeroPoint) == 0.0)
    return input;
  return net.elementwise<SubOp>({input, readWideScalar(zeroPoint)});
}

Placed TosaReader::saturate(const Placed &centered, unsigned zeroPoint) const {
  QuantType range{getResultType().getIntOrFloatBitWidth(), /*isSigned=*/true};
  Placed sum = net.elementwise<AddOp>({centered, readWideScalar(zeroPoint)});
  return net.cast(net.clampIntegers(sum, range.getMin(), range.getMax()),
                  getResultType());
}

ShapeRef TosaReader::getInts(StringRef key) const {
  return op->getAttrOfType<DenseI64ArrayAttr>(key).asArrayRef();
}

bool TosaReader::getFlag(StringRef key) const {
  auto flag = op->getAttrOfType<BoolAttr>(key);
  return flag && flag.getValue();
}

int64_t TosaReader::getAxis() const {
  return op->getAttrOfType<IntegerAttr>("axis").getInt();
}

ShapeRef TosaReader::getResultShape() const {
  return getTensorType(op->getResult(0)).getShape();
}

Type TosaReader::getResultType() const { return chooseType(op->getResult(0)); }

bool TosaReader::holdsFloats() const {
  return isa<FloatType>(getElementTypeOrSelf(op->getOperand(0)));
}
