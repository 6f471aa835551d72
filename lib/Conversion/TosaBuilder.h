//===- TosaBuilder.h - Builds TOSA ops --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_TOSABUILDER_H
#define QUANTOPT_LIB_CONVERSION_TOSABUILDER_H

#include "LayoutTracker.h"
#include "quantopt/Support/QuantParams.h"

namespace quantopt {

/// Its ops take and return tensors by their own axes, in whatever order those
/// lie. TOSA has no unsigned types, so their integers are moved down by half
/// their range.
class TosaBuilder final : public LayoutTracker {
public:
  using LayoutTracker::LayoutTracker;

  /// What is subtracted from the stored integers of `type`.
  static int64_t getOffset(mlir::Type type);
  /// The element type that holds `type`, which is plain or quantized.
  static mlir::Type getElementType(mlir::Type type);
  /// The one zero point of `type`, less its offset; 0 for a plain type.
  static Expected<int64_t> getZeroPoint(mlir::Type type);
  /// The stored elements of a constant, less their offset.
  static Tensor toSigned(const Tensor &stored);

  mlir::Value create(StringRef opName, mlir::ValueRange operands,
                     ShapeRef shape, mlir::Type elementType,
                     ArrayRef<mlir::NamedAttribute> attributes = {});
  mlir::Value createConstant(const Tensor &tensor) override;
  /// A vector of any type that TOSA has, i48 too.
  mlir::Value createVector(ArrayRef<double> values, mlir::Type elementType);
  mlir::Value createShape(ShapeRef values);
  mlir::NamedAttribute makeRoundingMode(bool roundsTwice);
  mlir::NamedAttribute makeNearestMode();
  mlir::NamedAttribute makeInts(StringRef key, ShapeRef values) {
    return {key, builder.getDenseI64ArrayAttr(values)};
  }

  /// Broadcasts. The element type is that of the last operand unless given.
  Placed elementwise(StringRef opName, ArrayRef<Placed> operands,
                     mlir::Type elementType = {});
  Placed cast(const Placed &input, mlir::Type elementType);
  Placed clamp(const Placed &input, double min, double max);
  /// Keeps the axes.
  Placed reduce(StringRef opName, Placed input, ShapeRef axes);
  Placed concat(ArrayRef<Placed> parts, int64_t axis);
  Placed slice(const Placed &input, int64_t axis, int64_t start, int64_t count);
  Placed pad(const Placed &input, int64_t axis, int64_t before, int64_t after,
             double fill);
  Placed broadcast(const Placed &input, ShapeRef shape);
  /// `indices` is a vector of i32.
  Placed gather(const Placed &input, int64_t axis, const Placed &indices);
  Placed gather(const Placed &input, int64_t axis, ShapeRef indices);

private:
  mlir::Value createTranspose(mlir::Value value, ShapeRef permutation) override;
  mlir::Value createReshape(mlir::Value value, ShapeRef shape) override;
};

/// Whether `op`, a `tosa.resize`, picks the nearest element.
bool resizesToNearest(mlir::Operation *op);

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_TOSABUILDER_H
