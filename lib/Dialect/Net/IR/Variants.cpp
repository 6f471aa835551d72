//===- Variants.cpp - The forms of an op that targets tell apart ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static StringRef countSpatialAxes(Value result) {
  static constexpr StringRef kNames[] = {"1d", "2d", "3d"};
  return kNames[getTensorType(result).getRank() - 3];
}

static StringRef tellIfByTensor(Value operand) {
  return isConstant(operand) ? "" : "by_tensor";
}

StringRef ConvOp::getVariant() {
  return getType().getRank() == 5 && getGroups() > 1 ? "3d_grouped"
                                                     : countSpatialAxes(*this);
}
StringRef ConvTransposeOp::getVariant() { return countSpatialAxes(*this); }
StringRef AvgPoolOp::getVariant() { return countSpatialAxes(*this); }
StringRef MaxPoolOp::getVariant() { return countSpatialAxes(*this); }
StringRef PadOp::getVariant() { return stringifyEnum(getMode()); }
StringRef ResizeOp::getVariant() { return stringifyEnum(getMode()); }
StringRef ReduceOp::getVariant() { return stringifyEnum(getKind()); }
StringRef SoftmaxOp::getVariant() { return getLog() ? "log" : ""; }
StringRef MatMulOp::getVariant() { return tellIfByTensor(getWeights()); }
StringRef DivOp::getVariant() { return tellIfByTensor(getRhs()); }
StringRef PReluOp::getVariant() { return tellIfByTensor(getRhs()); }

StringRef net::getVariant(Operation *op) {
  auto varied = dyn_cast<VariantOpInterface>(op);
  return varied ? varied.getVariant() : "";
}
