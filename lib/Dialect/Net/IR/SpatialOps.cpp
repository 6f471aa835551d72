//===- SpatialOps.cpp - Pools, reductions, resizing -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/SpatialOps.h"

#include "OpSupport.h"

#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/SpatialOps.cpp.inc"

void NetDialect::registerSpatialOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/SpatialOps.cpp.inc"
      >();
}

template <typename PoolOp>
static Expected<Window> getPoolWindow(PoolOp op, const ShapeQuery &query) {
  auto spec = WindowSpec::of(op, op.getKernel());
  spec.autoPad = op.getAutoPad();
  spec.ceilMode = op.getCeilMode();
  return spec.slideOver(query.getShape(op.getInput()));
}

template <typename PoolOp>
static Expected<Shape> inferPoolShape(PoolOp op, const ShapeQuery &query) {
  QO_ASSIGN(Window window, op.getWindow(query));
  Shape input = query.getShape(op.getInput());
  return getWindowedShape(input[0], input[1], window);
}

Expected<Window> MaxPoolOp::getWindow(const ShapeQuery &query) {
  return getPoolWindow(*this, query);
}

Expected<Shape> MaxPoolOp::inferShape(const ShapeQuery &query) {
  return inferPoolShape(*this, query);
}

Expected<Window> AvgPoolOp::getWindow(const ShapeQuery &query) {
  return getPoolWindow(*this, query);
}

Expected<Shape> AvgPoolOp::inferShape(const ShapeQuery &query) {
  return inferPoolShape(*this, query);
}

Expected<Shape> GlobalAvgPoolOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  if (shape.size() < 3)
    return makeError("the input needs a spatial axis");
  std::fill(shape.begin() + 2, shape.end(), 1);
  return shape;
}

Expected<Shape> ReduceOp::inferShape(const ShapeQuery &query) {
  Shape input = query.getShape(getInput());
  QO_TRY(checkAxes(getAxes(), input.size()));
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(input)) {
    if (!llvm::is_contained(getAxes(), static_cast<int64_t>(axis)))
      shape.push_back(extent);
    else if (getKeepDims())
      shape.push_back(1);
  }
  return shape;
}

Expected<Shape> SoftmaxOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  QO_TRY(checkAxes(getAxisAttr().getInt(), shape.size()));
  return shape;
}

ScaleRule SoftmaxOp::getScaleRule() {
  return getLog() ? ScaleRule::Free : ScaleRule::UnitInterval;
}

Expected<Shape> ResizeOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  if (!areCompatible(query.getShape(getTarget()), ShapeRef(std::ssize(shape))))
    return makeError("the target needs one entry for each of the {0} axes",
                     shape.size());
  if (!isStatic(query.getShape(getTarget())))
    return Shape(shape.size(), kDynamic);
  if (getTarget().getType().getElementType().isInteger())
    return query.getIntegers(getTarget());

  Tensor factors = query.getConstant(getTarget());
  if (!factors)
    return Shape(shape.size(), kDynamic);
  for (auto [extent, factor] : llvm::zip(shape, factors.toVector<float>())) {
    constexpr float kMaxFactor = 1 << 20;
    if (std::isnan(factor) || factor <= 0 || factor > kMaxFactor)
      return makeError("cannot resize by a factor of {0}", factor);
    // ONNX Runtime multiplies in f32, which decides the borderline cases.
    if (!isDynamic(extent) && factor != 1)
      extent = static_cast<int64_t>(static_cast<float>(extent) * factor);
  }
  return shape;
}

ScaleRule ResizeOp::getScaleRule() {
  return getMode() == ResizeMode::Nearest ? ScaleRule::Shared : ScaleRule::Free;
}
