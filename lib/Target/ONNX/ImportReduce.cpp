//===- ImportReduce.cpp - The Reduce family -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using net::ReduceKind;

namespace {
/// A reduction computes `after(reduce(before(x)))`.
struct Reduction {
  StringRef onnxName;
  ReduceKind kind;
  StringRef before, after;
};
} // namespace

static constexpr Reduction kReductions[] = {
    {"ReduceL1", ReduceKind::Sum, net::AbsOp::getOperationName()},
    {"ReduceL2", ReduceKind::Sum, net::MulOp::getOperationName(),
     net::SqrtOp::getOperationName()},
    {"ReduceLogSum", ReduceKind::Sum, "", net::LogOp::getOperationName()},
    {"ReduceLogSumExp", ReduceKind::Sum, net::ExpOp::getOperationName(),
     net::LogOp::getOperationName()},
    {"ReduceMax", ReduceKind::Max},
    {"ReduceMean", ReduceKind::Mean},
    {"ReduceMin", ReduceKind::Min},
    {"ReduceProd", ReduceKind::Prod},
    {"ReduceSum", ReduceKind::Sum},
    {"ReduceSumSquare", ReduceKind::Sum, net::MulOp::getOperationName()},
};

static Expected<Value> importReduce(NodeReader &node,
                                    const Reduction &reduction) {
  Value x = node.getInput(0);
  bool keepDims = node.getInt("keepdims", 1) != 0;
  QO_ASSIGN(Shape axes, node.getIntsFromEither("axes", 1));
  if (!node.getInt("noop_with_empty_axes", 0) && axes.empty())
    llvm::append_range(axes, llvm::seq(getRank(x)));
  axes = wrapAxes(axes, getRank(x));

  Composer c(node);
  ElementType type = net::getStorageType(x.getType());
  if (!reduction.after.empty() && !isFloat(type))
    x = c.cast(x, ElementType::F64);
  else if (!reduction.after.empty())
    x = c.widen(x);
  Value peak;
  if (reduction.before == net::ExpOp::getOperationName()) {
    // Subtracting the maximum keeps the exponentials finite. It is clamped,
    // since an infinite maximum would turn them into NaN.
    peak = c.withScalar<net::MinOp>(
        c.withScalar<net::MaxOp>(c.reduce(x, ReduceKind::Max, axes), -3e38),
        3e38);
    x = c.op<net::SubOp>({x, peak});
  }
  if (!reduction.before.empty())
    x = c.op(
        reduction.before,
        SmallVector<Value>(
            reduction.before == net::MulOp::getOperationName() ? 2 : 1, x));
  x = c.reduce(x, reduction.kind, axes, keepDims);
  if (!reduction.after.empty())
    x = c.op(reduction.after, x);
  if (peak)
    x = c.op<net::AddOp>({x, keepDims ? peak : c.squeeze(peak, axes)});
  return c.finish(c.cast(x, type));
}

static Expected<Value> importGlobalMaxPool(NodeReader &node) {
  int64_t rank = getRank(node.getInput(0));
  if (rank < 3)
    return makeError("the input needs a spatial axis");
  Composer c(node);
  return c.finish(c.reduce(node.getInput(0), ReduceKind::Max,
                           llvm::to_vector(llvm::seq<int64_t>(2, rank))));
}

void onnx::addReduceImporters(ImporterTable &table) {
  for (const Reduction &reduction : kReductions)
    table[reduction.onnxName] = {1, 2, [&reduction](NodeReader &node) {
                                   return importReduce(node, reduction);
                                 }};
  table["GlobalMaxPool"] = {1, 1, importGlobalMaxPool};
}
