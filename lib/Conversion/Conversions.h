//===- Conversions.h - The work of the conversion passes --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CONVERSION_CONVERSIONS_H
#define QUANTOPT_LIB_CONVERSION_CONVERSIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

// TOSA's headers are slow to compile, so outside TosaBuilder.cpp and Passes.cpp
// its ops are known by name alone.
namespace quantopt {

struct Target;

/// Converts the body, and leaves the function's type as it was.
Error convertNetToTosa(mlir::func::FuncOp network, const Target &target);
/// Updates the function's type after `convertNetToTosa`, and converts the
/// network's wrapper.
Error finishSignature(mlir::func::FuncOp network, bool keepsSignature);

/// Returns why the target's chip cannot run `op`, or an empty string if it can.
std::string explainUnsupported(mlir::Operation *op, const Target &target);

/// Whether `op`, a `tosa.resize`, picks the nearest element.
bool resizesToNearest(mlir::Operation *op);
/// Whether `op`, a `tosa.rescale`, rounds twice.
bool roundsTwice(mlir::Operation *op);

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
    SameOp::of<net::CosOp>("tosa.cos"),
    SameOp::of<net::ErfOp>("tosa.erf"),
    SameOp::of<net::ExpOp>("tosa.exp"),
    SameOp::of<net::FloorOp>("tosa.floor"),
    SameOp::of<net::LeadingZerosOp>("tosa.clz"),
    SameOp::of<net::LogOp>("tosa.log"),
    SameOp::of<net::MaxOp>("tosa.maximum"),
    SameOp::of<net::MinOp>("tosa.minimum"),
    SameOp::of<net::PowOp>("tosa.pow"),
    SameOp::of<net::ReciprocalOp>("tosa.reciprocal"),
    SameOp::of<net::SigmoidOp>("tosa.sigmoid"),
    SameOp::of<net::SinOp>("tosa.sin"),
    SameOp::of<net::SubOp>("tosa.sub"),
    SameOp::of<net::TanhOp>("tosa.tanh"),
};

/// `net::BitwiseKind` indexes this table.
inline constexpr llvm::StringLiteral kBitwiseOps[] = {
    "tosa.bitwise_and",
    "tosa.bitwise_or",
    "tosa.bitwise_xor",
    "tosa.logical_left_shift",
    "tosa.arithmetic_right_shift",
    "tosa.arithmetic_right_shift",
    "tosa.logical_right_shift"};

} // namespace quantopt

#endif // QUANTOPT_LIB_CONVERSION_CONVERSIONS_H
