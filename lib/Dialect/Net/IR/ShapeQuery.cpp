//===- ShapeQuery.cpp - What the IR says about operands -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Longer vectors are data, not shapes.
static constexpr int64_t kMaxIntegers = 64;

namespace {

/// Follows shape arithmetic backwards, to learn some elements of a vector even
/// though others depend on a dynamic extent.
class IntegerTracer {
public:
  explicit IntegerTracer(const ShapeQuery &query) : query(query) {}

  /// Returns nothing unless `value` is a scalar or a short vector of integers.
  std::optional<Shape> trace(Value value) {
    if (!isa<RankedTensorType>(value.getType()) ||
        !getTensorType(value).getElementType().isInteger())
      return std::nullopt;
    Shape shape = query.getShape(value);
    int64_t count = getNumElements(shape);
    if (shape.size() > 1 || isDynamic(count) || count > kMaxIntegers)
      return std::nullopt;

    Shape elements;
    if (Tensor constant = query.getConstant(value)) {
      // The lowest integer is a legal slice bound, but would read as
      // `kDynamic`. The next integer gives the same slice.
      for (int64_t element : constant.toVector<int64_t>())
        elements.push_back(std::max(element, kDynamic + 1));
    } else if (Operation *op = value.getDefiningOp(); op && budget-- > 0) {
      elements = traceResult(op);
    }
    if (std::ssize(elements) != count)
      elements.assign(count, kDynamic);
    return elements;
  }

private:
  Shape traceOrEmpty(Value value) { return trace(value).value_or(Shape()); }

  Shape traceResult(Operation *op) {
    if (auto shape = dyn_cast<ShapeOp>(op))
      return query.getShape(shape.getInput());
    if (isa<ReshapeOp, SqueezeOp, UnsqueezeOp>(op))
      return traceOrEmpty(op->getOperand(0));
    if (auto cast = dyn_cast<CastOp>(op);
        cast && cast.getType().getElementTypeBitWidth() >= 32)
      return traceOrEmpty(cast.getInput());
    if (auto gather = dyn_cast<GatherOp>(op))
      return pick(traceOrEmpty(gather.getInput()),
                  traceOrEmpty(gather.getIndices()));
    if (auto slice = dyn_cast<SliceOp>(op))
      return traceSlice(slice);
    Shape elements;
    if (isa<ConcatOp>(op))
      for (Value part : op->getOperands())
        elements.append(traceOrEmpty(part));
    return elements;
  }

  Shape traceSlice(SliceOp slice) {
    // With constant bounds, `getRanges` starts no trace of its own.
    if (!query.getConstant(slice.getStarts()) ||
        !query.getConstant(slice.getEnds()))
      return {};
    auto ranges = llvm::expectedToOptional(slice.getRanges(query));
    if (!ranges || ranges->size() != 1 || ranges->front().count > kMaxIntegers)
      return {};
    auto [start, count, step] = ranges->front();
    Shape indices;
    for (int64_t i = 0; i < count; ++i)
      indices.push_back(start + i * step);
    return pick(traceOrEmpty(slice.getInput()), indices);
  }

  static Shape pick(ShapeRef from, ShapeRef indices) {
    Shape elements;
    int64_t size = std::ssize(from);
    for (int64_t index : indices)
      elements.push_back(index < -size || index >= size
                             ? kDynamic
                             : from[index < 0 ? index + size : index]);
    return elements;
  }

  const ShapeQuery &query;
  /// The tracer follows at most this many more ops, to bound time and
  /// recursion.
  int budget = 128;
};

} // namespace

Shape ShapeQuery::getShape(Value value) const {
  return Shape(getTensorType(value).getShape());
}

Tensor ShapeQuery::getConstant(Value value) const {
  return net::getConstant(value);
}

Expected<Shape> ShapeQuery::getIntegers(Value value) const {
  if (std::optional<Shape> elements = IntegerTracer(*this).trace(value))
    return *elements;
  return makeError("expected at most {0} integers, in a vector of static "
                   "length, but got {1}",
                   kMaxIntegers, value.getType());
}
