//===- Conversions.h - The work of the conversion passes --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_CONVERSIONS_H
#define QUANTOPT_LIB_CONVERSION_CONVERSIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

// TOSA's headers are slow to compile, so outside TosaBuilder.cpp its ops are
// known by name alone.
namespace quantopt {

// Both emit a diagnostic if they fail.
mlir::LogicalResult convertNetToTosa(mlir::func::FuncOp network);
mlir::LogicalResult convertTosaToNet(mlir::func::FuncOp network);

/// An elementwise op that takes the same operands in both dialects.
struct SameOp {
  llvm::StringLiteral net, tosa;

  template <typename Op>
  static constexpr SameOp of(llvm::StringLiteral tosa) {
    return {Op::getOperationName(), tosa};
  }
};

inline constexpr SameOp kSameOps[] = {
    SameOp::of<net::AbsOp>("tosa.abs"),
    SameOp::of<net::AddOp>("tosa.add"),
    SameOp::of<net::CeilOp>("tosa.ceil"),
    SameOp::of<net::ErfOp>("tosa.erf"),
    SameOp::of<net::ExpOp>("tosa.exp"),
    SameOp::of<net::FloorOp>("tosa.floor"),
    SameOp::of<net::LogOp>("tosa.log"),
    SameOp::of<net::MaxOp>("tosa.maximum"),
    SameOp::of<net::MinOp>("tosa.minimum"),
    SameOp::of<net::PowOp>("tosa.pow"),
    SameOp::of<net::ReciprocalOp>("tosa.reciprocal"),
    SameOp::of<net::SigmoidOp>("tosa.sigmoid"),
    SameOp::of<net::SubOp>("tosa.sub"),
    SameOp::of<net::TanhOp>("tosa.tanh"),
};

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_CONVERSIONS_H
