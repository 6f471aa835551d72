//===- SimpleOps.h - Ops that both sides spell alike ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_SIMPLEOPS_H
#define QUANTOPT_LIB_TARGET_ONNX_SIMPLEOPS_H

#include "llvm/ADT/StringRef.h"

namespace quantopt::onnx {

/// An op with the same operands and float attributes in ONNX and in `net`.
struct SimpleOp {
  llvm::StringLiteral onnxName;
  llvm::StringLiteral netName;
  size_t numInputs;
  /// The opset that export needs, if that is above its lowest.
  int opset = 0;
};

inline constexpr SimpleOp kSimpleOps[] = {
    {"Abs", "net.abs", 1},
    {"Add", "net.add", 2},
    {"Ceil", "net.ceil", 1},
    {"Cos", "net.cos", 1},
    {"Div", "net.div", 2},
    {"Elu", "net.elu", 1},
    {"Erf", "net.erf", 1},
    {"Exp", "net.exp", 1},
    {"Expand", "net.expand", 2},
    {"Floor", "net.floor", 1},
    {"GlobalAveragePool", "net.global_avg_pool", 1},
    {"HardSigmoid", "net.hard_sigmoid", 1},
    {"HardSwish", "net.hard_swish", 1, 14},
    {"LeakyRelu", "net.leaky_relu", 1},
    {"Log", "net.log", 1},
    {"Max", "net.max", 2},
    {"Min", "net.min", 2},
    {"Mish", "net.mish", 1, 18},
    {"Mul", "net.mul", 2},
    {"Neg", "net.neg", 1},
    {"Pow", "net.pow", 2},
    {"PRelu", "net.prelu", 2},
    {"Range", "net.range", 3},
    {"Reciprocal", "net.reciprocal", 1},
    {"Round", "net.round", 1},
    {"Sigmoid", "net.sigmoid", 1},
    {"Sign", "net.sign", 1},
    {"Sin", "net.sin", 1},
    {"Softplus", "net.softplus", 1},
    {"Softsign", "net.softsign", 1},
    {"Sqrt", "net.sqrt", 1},
    {"Sub", "net.sub", 2},
    {"Tanh", "net.tanh", 1},
    {"Tile", "net.tile", 2},
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_SIMPLEOPS_H
