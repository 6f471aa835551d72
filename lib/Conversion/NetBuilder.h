//===- NetBuilder.h - Builds net ops for converted ones ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_NETBUILDER_H
#define QUANTOPT_LIB_CONVERSION_NETBUILDER_H

#include "LayoutTracker.h"
#include "quantopt/Dialect/Net/IR/OpBase.h"

namespace quantopt {

class NetBuilder final : public LayoutTracker {
public:
  using LayoutTracker::LayoutTracker;

  /// Creates a node and infers its shape. The element type defaults to that of
  /// operand 0. If the operands do not suit the op, `takeError` tells why.
  mlir::Value create(StringRef opName, mlir::ValueRange operands,
                     ArrayRef<mlir::NamedAttribute> attributes = {},
                     mlir::Type elementType = {});
  template <typename Op>
  mlir::Value create(mlir::ValueRange operands,
                     ArrayRef<mlir::NamedAttribute> attributes = {}) {
    return create(Op::getOperationName(), operands, attributes);
  }
  mlir::Value createConstant(const Tensor &tensor) override;
  mlir::Value createInts(ShapeRef values) {
    return createConstant(Tensor::vectorOf(values));
  }
  template <typename Enum>
  mlir::NamedAttribute makeEnum(StringRef key, Enum value) {
    return {key, builder.getI32IntegerAttr(static_cast<int32_t>(value))};
  }

  Placed elementwise(StringRef opName, ArrayRef<Placed> operands,
                     ArrayRef<mlir::NamedAttribute> attributes = {},
                     mlir::Type elementType = {});
  template <typename Op>
  Placed elementwise(ArrayRef<Placed> operands,
                     ArrayRef<mlir::NamedAttribute> attributes = {}) {
    return elementwise(Op::getOperationName(), operands, attributes);
  }
  Placed concat(ArrayRef<Placed> parts, int64_t axis);

  /// Converts as `net.cast` does, and folds a constant.
  Placed cast(const Placed &input, mlir::Type elementType);
  Placed bitwise(net::BitwiseKind kind, const Placed &lhs, const Placed &rhs);
  Placed compare(net::Predicate predicate, const Placed &lhs,
                 const Placed &rhs);
  Placed clampIntegers(const Placed &input, int64_t min, int64_t max);

  /// Returns a quantized type with the storage type `stored` and a scale of 1.
  mlir::Type getStepType(mlir::Type stored, double zeroPoint);
  /// Turns plain integers into quantized ones, or back.
  mlir::Value viewAs(mlir::Value value, mlir::Type elementType);

  /// Calls `keep`, after widening the f64 operands that were narrowed to f32.
  void keepAsTyped(mlir::Operation *op);

  Error takeError();

private:
  mlir::Value createTranspose(mlir::Value value, ShapeRef permutation) override;
  mlir::Value createReshape(mlir::Value value, ShapeRef shape) override;

  std::optional<std::string> failure;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_NETBUILDER_H
