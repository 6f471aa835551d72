//===- Composer.h - Spells a node with several ops --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_COMPOSER_H
#define QUANTOPT_LIB_TARGET_ONNX_COMPOSER_H

#include "NodeReader.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/OpBase.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

namespace quantopt::onnx {

/// Builds expressions without a check at each step. After a failure, every
/// method returns a meaningless value, and `finish` reports the error. Shape
/// arithmetic folds wherever the extents are static.
class Composer {
public:
  explicit Composer(NodeReader &node) : node(node) {}

  Value op(StringRef opName, ArrayRef<Value> operands,
           ArrayRef<NamedAttribute> attributes = {},
           mlir::Type elementType = {});
  template <typename Op>
  Value op(ArrayRef<Value> operands, ArrayRef<NamedAttribute> attributes = {},
           mlir::Type elementType = {}) {
    return op(Op::getOperationName(), operands, attributes, elementType);
  }
  /// Creates the op that takes the node's name.
  Value mainOp(StringRef opName, ArrayRef<Value> operands,
               ArrayRef<NamedAttribute> attributes = {},
               mlir::Type elementType = {});
  template <typename Op>
  Value mainOp(ArrayRef<Value> operands,
               ArrayRef<NamedAttribute> attributes = {},
               mlir::Type elementType = {}) {
    return mainOp(Op::getOperationName(), operands, attributes, elementType);
  }
  /// Returns `result`, or the first error. If `mainOp` was never called, the op
  /// of `result` takes the node's name.
  Expected<Value> finish(Value result);

  /// Returns the first error, if there was one.
  Error check() const {
    return failure ? llvm::createStringError(*failure) : Error::success();
  }

  /// Creates a binary op with a scalar on the right.
  template <typename Op>
  Value withScalar(Value lhs, double rhs) {
    return op<Op>({lhs, node.createScalar(rhs, lhs)});
  }
  Value compare(Value lhs, net::Predicate predicate, Value rhs);
  Value select(Value condition, Value chosen, Value otherwise);
  /// Creates a matmul as the main op. Integers are multiplied as f64.
  Value matmul(Value lhs, Value rhs);
  Value cast(Value value, ElementType type);
  Value castLike(Value value, Value like) {
    return cast(value, net::getStorageType(like.getType()));
  }
  /// Casts 16-bit floats to f32, so that their sums do not overflow.
  Value widen(Value value) {
    return isHalf(net::getStorageType(value.getType()))
               ? cast(value, ElementType::F32)
               : value;
  }
  Value gather(Value value, Value indices, int64_t axis = 0) {
    return op<net::GatherOp>({value, indices}, node.makeInt("axis", axis));
  }
  /// Extends `axis` to `length` with `fill`, or crops it.
  Value resize(Value value, int64_t axis, Value length, double fill = 0);
  Value reduce(Value value, net::ReduceKind kind, ShapeRef axes,
               bool keepDims = true);

  Value ints(ShapeRef values) { return node.createInts(values); }
  /// Returns the extents of the axes in `[first, end)`, as a vector.
  Value extents(Value value, int64_t first, int64_t end);
  Value extent(Value value, int64_t axis) {
    return extents(value, axis, axis + 1);
  }
  Value product(Value vector) {
    return reduce(vector, net::ReduceKind::Prod, 0);
  }
  /// Returns `[0, ..., count - 1]`. `count` is a vector of one element.
  Value countTo(Value count) {
    return op<net::RangeOp>({ints(0), count, ints(1)});
  }

  /// Puts the elements of `updates` at these positions of a vector.
  Value scatter(Value vector, ShapeRef positions, Value updates) {
    return op<net::ScatterElementsOp>({vector, ints(positions), updates},
                                      node.makeInt("axis", 0));
  }
  Value concat(ArrayRef<Value> parts, int64_t axis);
  /// Reshapes `value` to the concatenation of the vectors `parts`.
  Value reshape(Value value, ArrayRef<Value> parts);
  Value reshapeLike(Value value, Value like) {
    return reshape(value, extents(like, 0, getRank(like)));
  }
  Value transpose(Value value, ShapeRef permutation);
  Value unsqueeze(Value value, ShapeRef axes);
  /// Appends `numAfter` axes of extent 1, so that the vector broadcasts along
  /// an earlier axis.
  Value alignVector(Value vector, int64_t numAfter);
  Value squeeze(Value value, ShapeRef axes);
  Value slice(Value value, int64_t axis, Value start, Value end,
              int64_t step = 1);

private:
  Value take(Expected<Value> value, Value fallback);

  NodeReader &node;
  std::optional<std::string> failure;
  bool hasMainOp = false;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_COMPOSER_H
