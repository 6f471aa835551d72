//===- IntegerOps.cpp - Ops of the integer form ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/IntegerOps.h"

#include "OpSupport.h"
#include "quantopt/Dialect/Net/IR/Constants.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/IntegerOps.cpp.inc"

void NetDialect::registerIntegerOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/IntegerOps.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// RescaleOp
//===----------------------------------------------------------------------===//

static bool hasWideInput(RescaleOp op) {
  return getStorageType(op.getInput().getType()) == ElementType::I64;
}

/// Returns the exponent of the power of two that stands in for an absent
/// multiplier.
static int getUnitShift(RescaleOp op) { return hasWideInput(op) ? 14 : 30; }

Expected<Shape> RescaleOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  int64_t count = 1;
  if (IntegerAttr axis = getAxisAttr()) {
    QO_TRY(checkAxes(axis.getInt(), shape.size()));
    count = shape[axis.getInt()];
  }
  if (!areCompatible(count, std::ssize(getShifts())) || getShifts().empty())
    return makeError("needs {0} shifts, not {1}", formatShape(count),
                     getShifts().size());
  return shape;
}

LogicalResult RescaleOp::verify() {
  for (Type type : {Type(getInput().getType()), Type(getType())})
    if (isQuantized(type) && !llvm::all_equal(getQuantParams(type).zeroPoints))
      return emitOpError("needs one zero point on each side");
  std::optional<ArrayRef<int32_t>> multipliers = getMultipliers();
  if (multipliers && multipliers->size() != getShifts().size())
    return emitOpError("needs as many multipliers as shifts");
  int32_t limit = hasWideInput(*this) ? INT16_MAX : INT32_MAX;
  for (int32_t multiplier : multipliers.value_or(ArrayRef<int32_t>()))
    if (multiplier < 0 || multiplier > limit)
      return emitOpError("multipliers must lie between 0 and ") << limit;
  int offset = multipliers ? 0 : getUnitShift(*this);
  for (int shift : getShifts())
    if (shift + offset < FixedPoint::kMinShift ||
        shift + offset > FixedPoint::kMaxShift)
      return emitOpError("shifts must lie between ")
             << FixedPoint::kMinShift - offset << " and "
             << FixedPoint::kMaxShift - offset;
  if (getDoubleRound() && (hasWideInput(*this) || !multipliers))
    return emitOpError("can round twice only with 32-bit multipliers");
  std::optional<ShapeRef> bounds = getBounds();
  if (bounds && (bounds->size() != 2 || getParams().min > getParams().max))
    return emitOpError("bounds must be a minimum and a maximum, in order, that "
                       "leave the result a value");
  return success();
}

RescaleParams RescaleOp::getParams() {
  RescaleParams params{.axis = getAxis(), .roundsTwice = getDoubleRound()};
  std::optional<ArrayRef<int32_t>> multipliers = getMultipliers();
  int unit = getUnitShift(*this);
  for (auto [index, shift] : llvm::enumerate(getShifts()))
    params.ratios.push_back(multipliers
                                ? FixedPoint{(*multipliers)[index], shift}
                                : FixedPoint{1 << unit, shift + unit});
  if (isQuantized(getInput().getType()))
    params.inputZeroPoint = getQuantParams(getInput().getType()).zeroPoints[0];
  QuantType range{32, true};
  if (isQuantized(getType())) {
    QuantParams output = getQuantParams(getType());
    params.outputZeroPoint = output.zeroPoints[0];
    range = output.type;
  }
  params.min = range.getMin();
  params.max = range.getMax();
  if (std::optional<ShapeRef> bounds = getBounds()) {
    params.min = std::max(params.min, bounds->front());
    params.max = std::min(params.max, bounds->back());
  }
  return params;
}

//===----------------------------------------------------------------------===//
// TableOp
//===----------------------------------------------------------------------===//

Expected<Shape> TableOp::inferShape(const ShapeQuery &query) {
  return query.getShape(getInput());
}

LogicalResult TableOp::verify() {
  ElementType storage = getStorageType(getInput().getType());
  bool interpolates = getByteWidth(storage) == 2;
  int64_t size = interpolates ? kTableSize16 : kTableSize8;
  Tensor entries = getConstant(getEntries());
  if (!entries || entries.getElementType() != storage ||
      entries.getNumElements() != size)
    return emitOpError("needs a constant of ")
           << size << " entries in the input's storage type";
  if (isQuantized(getType()) ? getStorageType(getType()) != storage
                             : !interpolates)
    return emitOpError("the result must have the input's storage type, or be "
                       "i32 for a 16-bit input");
  std::vector<int32_t> values = entries.toVector<int32_t>();
  for (auto [entry, next] : llvm::zip(values, llvm::drop_begin(values)))
    if (std::abs(next - entry) > INT16_MAX)
      return emitOpError("neighbouring entries may differ by at most 32767");
  return success();
}

//===----------------------------------------------------------------------===//
// Ops on bits
//===----------------------------------------------------------------------===//

Expected<Shape> BitwiseOp::inferShape(const ShapeQuery &query) {
  return broadcastShapes(query.getShape(getLhs()), query.getShape(getRhs()));
}

Expected<Shape> LeadingZerosOp::inferShape(const ShapeQuery &query) {
  return query.getShape(getInput());
}
