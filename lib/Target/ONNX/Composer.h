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

/// Builds expressions without a check at each step. After a failure every
/// method returns a value of no meaning, and `finish` reports it. Shape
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
  /// The same, for the op that takes the node's name.
  Value mainOp(StringRef opName, ArrayRef<Value> operands,
               ArrayRef<NamedAttribute> attributes = {},
               mlir::Type elementType = {});
  template <typename Op>
  Value mainOp(ArrayRef<Value> operands,
               ArrayRef<NamedAttribute> attributes = {},
               mlir::Type elementType = {}) {
    return mainOp(Op::getOperationName(), operands, attributes, elementType);
  }
  /// Without a `mainOp`, the op of `result` takes the node's name.
  Expected<Value> finish(Value result);

  /// Fails if a step has.
  Error check() const {
    return failure ? llvm::createStringError(*failure) : Error::success();
  }

  /// A binary op with a scalar on the right.
  template <typename Op>
  Value withScalar(Value lhs, double rhs) {
    return op<Op>({lhs, node.createScalar(rhs, lhs)});
  }
  Value compare(Value lhs, net::Predicate predicate, Value rhs);
  Value select(Value condition, Value chosen, Value otherwise);
  /// The main op. Integers go through f64.
  Value matmul(Value lhs, Value rhs);
  Value cast(Value value, ElementType type);
  Value castLike(Value value, Value like) {
    return cast(value, net::getStorageType(like.getType()));
  }
  /// Halves become f32, in which sums of them do not overflow.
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
  /// The extents of axes `first` to before `end`, as a vector.
  Value extents(Value value, int64_t first, int64_t end);
  Value extent(Value value, int64_t axis) {
    return extents(value, axis, axis + 1);
  }
  Value product(Value vector) {
    return reduce(vector, net::ReduceKind::Prod, 0);
  }
  /// `[0, ..., count - 1]`, for a vector of one count.
  Value countTo(Value count) {
    return op<net::RangeOp>({ints(0), count, ints(1)});
  }

  /// Puts the elements of `updates` at these positions of a vector.
  Value scatter(Value vector, ShapeRef positions, Value updates) {
    return op<net::ScatterElementsOp>({vector, ints(positions), updates},
                                      node.makeInt("axis", 0));
  }
  Value concat(ArrayRef<Value> parts, int64_t axis);
  /// To the shape that the vectors `parts` make together.
  Value reshape(Value value, ArrayRef<Value> parts);
  Value reshapeLike(Value value, Value like) {
    return reshape(value, extents(like, 0, getRank(like)));
  }
  Value transpose(Value value, ShapeRef permutation);
  Value unsqueeze(Value value, ShapeRef axes);
  /// Makes a vector broadcast along the axis that has `numAfter` others behind
  /// it.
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
