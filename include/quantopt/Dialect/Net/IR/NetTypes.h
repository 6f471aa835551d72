//===- NetTypes.h - Between MLIR types and ours ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETTYPES_H
#define QUANTOPT_DIALECT_NET_IR_NETTYPES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"
#include "quantopt/Support/QuantParams.h"

namespace quantopt::net {

// These functions accept an element type or a tensor of it.

/// Whether `type` is one of upstream's uniform quantized types.
bool isQuantized(mlir::Type type);
/// Whether `type` has an `ElementType`. Signed integers are signless in MLIR.
bool isPlain(mlir::Type type);
/// Whether `type` is a ranked tensor of plain or quantized elements.
bool isHeld(mlir::Type type);

/// Whether `type` is `none` or an unranked tensor. Only the operands and
/// results of opaque composites may have such a type.
bool isUnknown(mlir::Type type);

/// Returns the element type in which a plain or quantized type is stored.
ElementType getStorageType(mlir::Type type);
/// Requires a quantized `type`.
QuantParams getQuantParams(mlir::Type type);

mlir::Type getPlainType(mlir::MLIRContext *context, ElementType type);

/// Builds a quantized element type, after checking `params` against a tensor of
/// `shape`. Use it instead of upstream's builders, which accept parameters that
/// make no sense.
Expected<mlir::Type> getQuantizedType(mlir::MLIRContext *context,
                                      const QuantParams &params,
                                      ShapeRef shape);

/// Makes the checks of `getQuantizedType` on a type that was built elsewhere.
Error checkTensorType(mlir::RankedTensorType type);

inline mlir::RankedTensorType getTensorType(mlir::Value value) {
  return llvm::cast<mlir::RankedTensorType>(value.getType());
}

/// Whether `value` is a ranked tensor of f32, the type that gets quantized.
bool isF32Tensor(mlir::Value value);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_NETTYPES_H
