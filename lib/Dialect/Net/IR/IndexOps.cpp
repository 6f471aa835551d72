//===- IndexOps.cpp - Ops that compare, search and index ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/IndexOps.h"

#include "OpSupport.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/IndexOps.cpp.inc"

void NetDialect::registerIndexOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/IndexOps.cpp.inc"
      >();
}

static Error checkScalars(ValueRange values, const ShapeQuery &query) {
  for (Value value : values)
    if (!areCompatible(getNumElements(query.getShape(value)), 1))
      return makeError("expected one number, but got shape {0}",
                       formatShape(query.getShape(value)));
  return Error::success();
}

Expected<Shape> CompareOp::inferShape(const ShapeQuery &query) {
  return broadcastShapes(query.getShape(getLhs()), query.getShape(getRhs()));
}

Expected<Shape> SelectOp::inferShape(const ShapeQuery &query) {
  QO_ASSIGN(Shape shape, broadcastShapes(query.getShape(getChosen()),
                                         query.getShape(getOtherwise())));
  return broadcastShapes(shape, query.getShape(getCondition()));
}

OperandRole SelectOp::getOperandRole(unsigned index) {
  return index == 0 ? OperandRole::Parameter : OperandRole::Activation;
}

Expected<Shape> RangeOp::inferShape(const ShapeQuery &query) {
  QO_TRY(checkScalars(getOperands(), query));
  SmallVector<double> bounds;
  for (Value operand : getOperands()) {
    Tensor value = query.getConstant(operand);
    if (!value)
      return Shape{kDynamic};
    bounds.push_back(value.toVector<double>().front());
  }
  double count = std::ceil((bounds[1] - bounds[0]) / bounds[2]);
  if (std::isnan(count) || bounds[2] == 0 || count > kMaxElements)
    return makeError("cannot count from {0} to {1} in steps of {2}", bounds[0],
                     bounds[1], bounds[2]);
  return Shape{static_cast<int64_t>(std::max(count, 0.0))};
}

Expected<Shape> CumSumOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  QO_TRY(checkAxes(getAxisAttr().getInt(), shape.size()));
  return shape;
}

/// Returns `shape` with the extent `count` along `axis`, if the axis is that
/// long.
static Expected<Shape> pickAlong(Shape shape, int64_t axis, int64_t count) {
  QO_TRY(checkAxes(axis, shape.size()));
  if (!isDynamic(count) &&
      (count < 0 || (!isDynamic(shape[axis]) && count > shape[axis])))
    return makeError("cannot pick {0} of {1} elements", count,
                     formatShape(shape[axis]));
  shape[axis] = count;
  return shape;
}

Expected<Shape> ArgMaxOp::inferShape(const ShapeQuery &query) {
  return pickAlong(query.getShape(getInput()), getAxisAttr().getInt(), 1);
}

Expected<Shape> TopKOp::inferShape(const ShapeQuery &query) {
  QO_TRY(checkScalars(getCount(), query));
  QO_ASSIGN(Shape count, query.getIntegers(getCount()));
  return pickAlong(query.getShape(getInput()), getAxisAttr().getInt(),
                   count.front());
}

Expected<Shape> NonZeroOp::inferShape(const ShapeQuery &query) {
  return Shape{std::max<int64_t>(getInput().getType().getRank(), 1), kDynamic};
}

Expected<Shape> NonMaxSuppressionOp::inferShape(const ShapeQuery &query) {
  QO_TRY(checkScalars(getOperands().drop_front(2), query));
  Shape boxes = query.getShape(getBoxes());
  Shape scores = query.getShape(getScores());
  if (scores.size() != 3 || !areCompatible(boxes, {scores[0], scores[2], 4}))
    return makeError("boxes of shape {0} do not go with scores of shape {1}",
                     formatShape(boxes), formatShape(scores));
  return Shape{kDynamic, 3};
}

static Error mismatch(ShapeRef input, ShapeRef indices) {
  return makeError("indices of shape {0} do not go with an input of shape {1}",
                   formatShape(indices), formatShape(input));
}

static Expected<Shape> inferElements(ShapeRef input, ShapeRef indices,
                                     int64_t axis) {
  QO_TRY(checkAxes(axis, input.size()));
  if (indices.size() != input.size())
    return mismatch(input, indices);
  for (auto [other, have, need] : llvm::enumerate(input, indices))
    if (std::cmp_not_equal(other, axis) && !isDynamic(have) && need > have)
      return mismatch(input, indices);
  return Shape(indices);
}

static Expected<Shape> inferSlices(ShapeRef input, ShapeRef indices,
                                   size_t batchAxes) {
  if (indices.size() <= batchAxes || indices.back() < 1 ||
      batchAxes + indices.back() > input.size() ||
      !areCompatible(input.take_front(batchAxes),
                     indices.take_front(batchAxes)))
    return mismatch(input, indices);
  Shape shape(indices.drop_back());
  llvm::append_range(shape, input.drop_front(batchAxes + indices.back()));
  return shape;
}

Expected<Shape> GatherElementsOp::inferShape(const ShapeQuery &query) {
  return inferElements(query.getShape(getInput()), query.getShape(getIndices()),
                       getAxisAttr().getInt());
}

Expected<Shape> GatherNDOp::inferShape(const ShapeQuery &query) {
  return inferSlices(query.getShape(getInput()), query.getShape(getIndices()),
                     getBatchAxes());
}

template <typename Op>
static Expected<Shape> inferScatter(Op op, Expected<Shape> written,
                                    const ShapeQuery &query) {
  if (!written)
    return written;
  if (op.getReduction() == ReduceKind::Mean)
    return makeError("cannot scatter into a mean");
  if (!areCompatible(*written, query.getShape(op.getUpdates())))
    return makeError("the updates need shape {0}, not {1}",
                     formatShape(*written),
                     formatShape(query.getShape(op.getUpdates())));
  return query.getShape(op.getInput());
}

Expected<Shape> ScatterElementsOp::inferShape(const ShapeQuery &query) {
  return inferScatter(*this,
                      inferElements(query.getShape(getInput()),
                                    query.getShape(getIndices()),
                                    getAxisAttr().getInt()),
                      query);
}

Expected<Shape> ScatterNDOp::inferShape(const ShapeQuery &query) {
  return inferScatter(
      *this,
      inferSlices(query.getShape(getInput()), query.getShape(getIndices()), 0),
      query);
}

Expected<Shape> GridSampleOp::inferShape(const ShapeQuery &query) {
  Shape input = query.getShape(getInput());
  Shape grid = query.getShape(getGrid());
  if (input.size() < 3 || input.size() > 2 + kMaxSpatialRank ||
      grid.size() != input.size() || !areCompatible(grid[0], input[0]) ||
      !areCompatible(grid.back(), std::ssize(input) - 2) ||
      llvm::is_contained(ShapeRef(input).drop_front(2), 0))
    return makeError(
        "a grid of shape {0} does not go with an input of shape {1}",
        formatShape(grid), formatShape(input));
  if (getPadding() == PadMode::Wrap)
    return makeError("the padding cannot wrap");
  std::copy(grid.begin() + 1, grid.end() - 1, input.begin() + 2);
  return input;
}
