//===- Conversions.h - The work of the conversion passes --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_CONVERSIONS_H
#define QUANTOPT_LIB_CONVERSION_CONVERSIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

// TOSA's headers are slow to compile, so these know its ops by name alone.
namespace quantopt {

// Both emit a diagnostic if they fail.
mlir::LogicalResult convertNetToTosa(mlir::func::FuncOp network);
mlir::LogicalResult convertTosaToNet(mlir::func::FuncOp network);

/// An elementwise op that takes the same operands in both dialects.
struct SameOp {
  llvm::StringLiteral net, tosa;
};

inline constexpr SameOp kSameOps[] = {
    {"net.abs", "tosa.abs"},
    {"net.add", "tosa.add"},
    {"net.ceil", "tosa.ceil"},
    {"net.erf", "tosa.erf"},
    {"net.exp", "tosa.exp"},
    {"net.floor", "tosa.floor"},
    {"net.log", "tosa.log"},
    {"net.max", "tosa.maximum"},
    {"net.min", "tosa.minimum"},
    {"net.pow", "tosa.pow"},
    {"net.reciprocal", "tosa.reciprocal"},
    {"net.sigmoid", "tosa.sigmoid"},
    {"net.sub", "tosa.sub"},
    {"net.tanh", "tosa.tanh"},
};

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_CONVERSIONS_H
