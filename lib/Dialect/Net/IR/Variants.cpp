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

/// Each filter reads one channel, and either each of several groups has several
/// filters, or there is one group and the result is one element wide.
static bool isThin(ConvOp op) {
  ArrayRef<int64_t> weights = op.getWeights().getType().getShape();
  auto groups = static_cast<int64_t>(op.getGroups());
  return weights[1] == 1 && (groups > 1 ? weights[0] > groups
                                        : op.getType().getShape().back() == 1);
}

StringRef ConvOp::getVariant() {
  static constexpr StringRef kThin[] = {"1d_thin", "2d_thin", "3d_thin"};
  int64_t rank = getType().getRank();
  if (rank == 5 && getGroups() > 1)
    return "3d_grouped";
  return isThin(*this) ? kThin[rank - 3] : countSpatialAxes(*this);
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
