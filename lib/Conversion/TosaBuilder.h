//===- TosaBuilder.h - Builds TOSA ops --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_TOSABUILDER_H
#define QUANTOPT_LIB_CONVERSION_TOSABUILDER_H

#include "LayoutTracker.h"
#include "quantopt/Kernels/Rescale.h"
#include "quantopt/Quantization/Target.h"

namespace quantopt {

/// Builds TOSA ops. An `axis` parameter is a logical axis, whatever the
/// tensor's memory order. TOSA has no unsigned types, so unsigned integers are
/// shifted down by half their range.
class TosaBuilder final : public LayoutTracker {
public:
  TosaBuilder(mlir::MLIRContext *context, const Target &target)
      : LayoutTracker(context), target(target) {}

  /// Returns what is subtracted from the stored integers of `type` to make them
  /// signed.
  static int64_t getOffset(mlir::Type type);
  /// Returns the TOSA element type that holds `type`, which is plain or
  /// quantized.
  static mlir::Type getElementType(mlir::Type type);
  using LayoutTracker::getElementType;
  /// Returns the zero point of `type` less its offset, or 0 for a plain type.
  static Expected<int64_t> getZeroPoint(mlir::Type type);
  /// Returns the stored elements of a constant, less their offset.
  static Tensor toSigned(const Tensor &stored);

  mlir::Value create(StringRef opName, mlir::ValueRange operands,
                     ShapeRef shape, mlir::Type elementType,
                     ArrayRef<mlir::NamedAttribute> attributes = {});
  mlir::Value createConstant(const Tensor &tensor) override;
  /// Creates a constant vector of any TOSA type, including i4 and i48.
  mlir::Value createVector(ArrayRef<double> values, mlir::Type elementType);
  mlir::Value createShape(ShapeRef values);
  /// Creates an i4 constant, or returns null if a weight lies outside TOSA's
  /// range of -7 to 7.
  mlir::Value tryCreateNibbles(const Tensor &weights);
  mlir::NamedAttribute makeNearestMode();

  /// Broadcasts the operands. The element type defaults to that of the last
  /// operand.
  Placed elementwise(StringRef opName, ArrayRef<Placed> operands,
                     mlir::Type elementType = {},
                     ArrayRef<mlir::NamedAttribute> attributes = {});
  Placed cast(const Placed &input, mlir::Type elementType);
  Placed clamp(const Placed &input, double min, double max);
  /// The ratios run along `axis`, if there are several. The bounds of `params`
  /// play no part.
  Placed rescale(const Placed &input, ArrayRef<FixedPoint> ratios, int64_t axis,
                 const RescaleParams &params, mlir::Type type);
  /// Divides an i32 by `2^shift`, into a `type` that the result must fit. This
  /// uses a rescale, since some chips have no cast.
  Placed narrow(const Placed &input, mlir::Type type, int shift = 0);
  /// The result has 7 more bits if the input has 16.
  Placed lookUpIn(const Tensor &entries, const Placed &input);
  Placed select(const Placed &condition, const Placed &chosen,
                const Placed &otherwise);
  /// The reduced axes stay, with extent 1.
  Placed reduce(StringRef opName, Placed input, ShapeRef axes);
  Placed concat(ArrayRef<Placed> parts, int64_t axis);
  Placed slice(const Placed &input, int64_t axis, int64_t start, int64_t count);
  Placed pad(const Placed &input, int64_t axis, int64_t before, int64_t after,
             double fill);
  Placed broadcast(const Placed &input, ShapeRef shape);
  /// `indices` is a vector of i32.
  Placed gather(const Placed &input, int64_t axis, const Placed &indices);
  Placed gather(const Placed &input, int64_t axis, ShapeRef indices);

  const Target &target;

private:
  mlir::Value createTranspose(mlir::Value value, ShapeRef permutation) override;
  mlir::Value createReshape(mlir::Value value, ShapeRef shape) override;
  mlir::Value createDense(mlir::DenseElementsAttr values);

  /// Layers that share a table share its constant.
  llvm::DenseMap<mlir::StringAttr, mlir::Value> tables;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_TOSABUILDER_H
