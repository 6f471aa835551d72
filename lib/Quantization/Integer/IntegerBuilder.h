//===- IntegerBuilder.h - Fixed-point arithmetic ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_INTEGER_INTEGERBUILDER_H
#define QUANTOPT_LIB_QUANTIZATION_INTEGER_INTEGERBUILDER_H

#include "mlir/IR/Builders.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Quantization/Target.h"

namespace quantopt {

/// Integers that stand for reals. Keeping the scale aside lets one rescale, at
/// the end, do the work of several.
struct Scaled {
  /// i32, i64 or quantized.
  mlir::Value integers;
  /// One, or one for each index of `axis`.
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

  /// `value` is quantized, without blocks.
  Scaled read(mlir::Value value);
  /// Rounds `reals` to multiples of `scale`.
  Scaled constantAt(const Tensor &reals, double scale);
  /// The same, at the finest power of two that keeps within `maxBound`.
  Scaled constant(const Tensor &reals, double maxBound);
  mlir::Value integer(int64_t value);

  /// As i32 at another scale, at which it must stay under 2^29.
  Scaled rescale(const Scaled &value, double scale);
  /// As i32, without as few low bits as keeps it within `maxBound`.
  Scaled narrow(const Scaled &value, double maxBound);

  /// For `net.add`, `net.sub`, `net.min` and `net.max`.
  Scaled align(StringRef opName, const Scaled &lhs, const Scaled &rhs);
  Scaled multiply(Scaled lhs, Scaled rhs);

  /// Clamps `value`, and converts it to an f32 or quantized type.
  Expected<mlir::Value> finish(Scaled value, Clamp clamp,
                               mlir::Type elementType);

  /// Creates a node, with the element type of operand 0 unless one is given.
  mlir::Value create(StringRef opName, mlir::ValueRange operands,
                     ArrayRef<mlir::NamedAttribute> attributes = {},
                     mlir::Type elementType = {});
  mlir::Value createConstant(const Tensor &stored,
                             mlir::Type quantizedType = {});
  mlir::Value reduce(StringRef kind, mlir::Value integers, ShapeRef axes,
                     bool keepDims = true);

private:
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

/// The largest distance of a stored integer from its zero point.
double getBound(const QuantParams &params);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_INTEGER_INTEGERBUILDER_H
