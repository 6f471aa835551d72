//===- IntegerBuilder.h - Fixed-point arithmetic ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_INTEGERBUILDER_H
#define QUANTOPT_QUANTIZATION_INTEGERBUILDER_H

#include "mlir/IR/Builders.h"
#include "quantopt/Dialect/Net/IR/OpBase.h"
#include "quantopt/Quantization/Target.h"

namespace quantopt {

/// Integers that stand for reals. Keeping the scale aside lets one rescale, at
/// the end, do the work of several.
struct Scaled {
  /// The elements are i32, i64 or of a quantized type.
  mlir::Value integers;
  /// There is one scale, or one for each index of `axis`.
  SmallVector<double, 1> scales;
  /// No integer lies further than this from the zero point.
  double bound = 0;
  std::optional<size_t> axis;

  double getScale() const { return scales.front(); }
  Scaled times(double positive) const;
};

/// Builds the ops that replace one node. No step can overflow, as each tracks
/// the bound of its result.
class IntegerBuilder {
public:
  IntegerBuilder(mlir::Operation *node, Rounding rounding);

  mlir::OpBuilder &getBuilder() { return builder; }

  /// Reads a quantized value, which must not have blocks.
  Scaled read(mlir::Value value);
  /// Rounds `reals` to multiples of `scale`.
  Scaled constantAt(const Tensor &reals, double scale);
  /// Rounds `reals` at the finest power of two that keeps the integers within
  /// `maxBound`.
  Scaled constant(const Tensor &reals, double maxBound);
  mlir::Value integer(int64_t value);

  /// Converts `value` to i32 at `scale`, where it must stay under 2^29.
  Scaled rescale(const Scaled &value, double scale);
  /// Converts `value` to i32, and drops the fewest low bits that bring it
  /// within `maxBound`.
  Scaled narrow(const Scaled &value, double maxBound);

  /// Applies `AddOp`, `SubOp`, `MinOp` or `MaxOp` at a scale that suits both.
  template <typename Op>
  Scaled align(const Scaled &lhs, const Scaled &rhs) {
    auto [a, b] = rescaleAlike(lhs, rhs);
    return {create<Op>({a.integers, b.integers}), a.scales, a.bound + b.bound};
  }
  Scaled multiply(Scaled lhs, Scaled rhs);

  /// Clamps `value`, and converts it to an f32 or quantized type.
  Expected<mlir::Value> finish(Scaled value, Clamp clamp,
                               mlir::Type elementType);

  /// Creates a `net` node without attributes, in the element type of operand 0.
  template <typename Op>
  mlir::Value create(mlir::ValueRange operands) {
    return complete(Op::create(builder, node->getLoc(),
                               mlir::TypeRange(operands.front().getType()),
                               operands));
  }
  /// Creates any `net` node, from what its builder takes between the result
  /// type and the names.
  template <typename Op, typename... Args>
  mlir::Value createAs(mlir::Type elementType, Args... args) {
    return complete(Op::create(builder, node->getLoc(),
                               mlir::RankedTensorType::get({}, elementType),
                               args..., nullptr, nullptr));
  }
  mlir::Value createConstant(const Tensor &stored,
                             mlir::Type quantizedType = {});
  mlir::Value reduce(net::ReduceKind kind, mlir::Value integers, ShapeRef axes,
                     bool keepDims = true);
  /// Gathers along `axis`. `indices` must have rank 1.
  mlir::Value gather(mlir::Value integers, size_t axis, const Tensor &indices);

private:
  /// Names `op`, infers its shape, and folds it if it is constant.
  mlir::Value complete(mlir::Operation *op);
  std::pair<Scaled, Scaled> rescaleAlike(const Scaled &lhs, const Scaled &rhs);
  mlir::Value createRescale(Scaled value, ArrayRef<double> scales,
                            std::optional<size_t> axis, mlir::Type elementType,
                            ShapeRef bounds = {});
  Scaled saturate(Scaled value, ArrayRef<Clamp> reals,
                  std::optional<size_t> axis);
  Expected<mlir::Value> finishSums(Scaled value, Clamp clamp,
                                   mlir::Type elementType);

  mlir::Operation *node;
  mlir::OpBuilder builder;
  Rounding rounding;
};

/// Returns the largest distance of a stored integer from its zero point.
double getBound(const QuantParams &params);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_INTEGERBUILDER_H
