//===- SimpleOps.h - Ops that both sides spell alike ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_SIMPLEOPS_H
#define QUANTOPT_LIB_TARGET_ONNX_SIMPLEOPS_H

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

namespace quantopt::onnx {

/// An op with the same operands and float attributes in ONNX and in `net`.
struct SimpleOp {
  llvm::StringLiteral onnxName;
  llvm::StringLiteral netName;
  size_t numInputs;
  /// Export needs this opset. It is 0 if `kLowestOpset` is enough.
  int opset = 0;

  template <typename Op>
  static constexpr SimpleOp of(llvm::StringLiteral onnxName, size_t numInputs,
                               int opset = 0) {
    return {onnxName, Op::getOperationName(), numInputs, opset};
  }
};

inline constexpr SimpleOp kSimpleOps[] = {
    SimpleOp::of<net::AbsOp>("Abs", 1),
    SimpleOp::of<net::AcosOp>("Acos", 1),
    SimpleOp::of<net::AcoshOp>("Acosh", 1),
    SimpleOp::of<net::AddOp>("Add", 2),
    SimpleOp::of<net::AsinOp>("Asin", 1),
    SimpleOp::of<net::AsinhOp>("Asinh", 1),
    SimpleOp::of<net::AtanOp>("Atan", 1),
    SimpleOp::of<net::AtanhOp>("Atanh", 1),
    SimpleOp::of<net::CeilOp>("Ceil", 1),
    SimpleOp::of<net::CosOp>("Cos", 1),
    SimpleOp::of<net::CoshOp>("Cosh", 1),
    SimpleOp::of<net::DivOp>("Div", 2),
    SimpleOp::of<net::EluOp>("Elu", 1),
    SimpleOp::of<net::ErfOp>("Erf", 1),
    SimpleOp::of<net::ExpOp>("Exp", 1),
    SimpleOp::of<net::ExpandOp>("Expand", 2),
    SimpleOp::of<net::Expm1Op>("Expm1", 1, 29),
    SimpleOp::of<net::FloorOp>("Floor", 1),
    SimpleOp::of<net::GlobalAvgPoolOp>("GlobalAveragePool", 1),
    SimpleOp::of<net::HardSigmoidOp>("HardSigmoid", 1),
    SimpleOp::of<net::HardSwishOp>("HardSwish", 1),
    SimpleOp::of<net::LeakyReluOp>("LeakyRelu", 1),
    SimpleOp::of<net::LogOp>("Log", 1),
    SimpleOp::of<net::Log1pOp>("Log1p", 1, 29),
    SimpleOp::of<net::MishOp>("Mish", 1),
    SimpleOp::of<net::MulOp>("Mul", 2),
    SimpleOp::of<net::NegOp>("Neg", 1),
    SimpleOp::of<net::PowOp>("Pow", 2),
    SimpleOp::of<net::PReluOp>("PRelu", 2),
    SimpleOp::of<net::ReciprocalOp>("Reciprocal", 1),
    SimpleOp::of<net::RoundOp>("Round", 1),
    SimpleOp::of<net::SigmoidOp>("Sigmoid", 1),
    SimpleOp::of<net::SignOp>("Sign", 1),
    SimpleOp::of<net::SinOp>("Sin", 1),
    SimpleOp::of<net::SinhOp>("Sinh", 1),
    SimpleOp::of<net::SoftplusOp>("Softplus", 1),
    SimpleOp::of<net::SoftsignOp>("Softsign", 1),
    SimpleOp::of<net::SqrtOp>("Sqrt", 1),
    SimpleOp::of<net::SubOp>("Sub", 2),
    SimpleOp::of<net::TanOp>("Tan", 1),
    SimpleOp::of<net::TanhOp>("Tanh", 1),
    SimpleOp::of<net::TileOp>("Tile", 2),
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_SIMPLEOPS_H
