//===- OpenVino.cpp - Workarounds for OpenVINO ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// OpenVINO moves casts and scales across their neighbours, even where that
// changes the result. A barrier, which the docs call a fence, stops that.

#include "Analysis/Roles.h"
#include "Runtimes/Runtimes.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// OpenVINO drops a maximum of one operand, so a fence has two operands.
static void addFence(OpOperand &use, PatternRewriter &rewriter) {
  addBarrier(use, BarrierKind::MaxWithLowest,
             getNodeName(use.get().getDefiningOp()) + ".fence", rewriter);
}

/// Whether OpenVINO would move a cast of the result of `op` into it.
static bool attractsCast(Operation *op) {
  auto isScaling = [](Operation *op) {
    return isa_and_nonnull<MulOp, DivOp, AddOp, SubOp>(op) &&
           isConstant(op->getOperand(1));
  };
  while ((onlyMovesElements(op) && !isa<MaxPoolOp>(op)) || isScaling(op))
    op = op->getOperand(0).getDefiningOp();
  if (isa_and_nonnull<ConcatOp, NegOp>(op))
    return true;
  // A cast reaches a reduction through activation functions too.
  while (isa_and_nonnull<UnaryOpInterface>(op) || isScaling(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<ReduceOp>(op);
}

static LogicalResult fenceCast(QuantizeOp cast, PatternRewriter &rewriter) {
  if (!attractsCast(cast.getInput().getDefiningOp()))
    return failure();
  addFence(cast.getInputMutable(), rewriter);
  return success();
}

/// Whether OpenVINO can apply the scales of an operand's channels after `op`.
static bool passesScalesOn(Operation *op) {
  return isa<AddOp, SubOp, MulOp, DivOp, NegOp, ClampOp, PReluOp, LeakyReluOp,
             ReshapeOp, TransposeOp, FlattenOp, SqueezeOp, UnsqueezeOp>(op);
}

/// Whether OpenVINO has yet to multiply the floats of `value` by the scales of
/// some layer's channels.
static bool hasDeferredScales(Value value) {
  llvm::SetVector<Value> sources;
  sources.insert(value);
  for (size_t index = 0; index < sources.size(); ++index) {
    Operation *op = sources[index].getDefiningOp();
    if (!op || !isF32Tensor(sources[index]))
      continue;
    if (isa<WeightedOpInterface>(op) &&
        isQuantized(op->getOperand(0).getType()))
      return true;
    // OpenVINO also treats the factors of a batch norm as scales, if a cast
    // reads its result.
    if (isa<BatchNormOp>(op) &&
        llvm::any_of(op->getUsers(), llvm::IsaPred<QuantizeOp>))
      return true;
    if (passesScalesOn(op))
      sources.insert_range(op->getOperands());
  }
  return false;
}

namespace {
/// Makes OpenVINO apply deferred scales before an op that mixes channels.
struct FenceDeferredScales final : OpInterfaceRewritePattern<NodeOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(NodeOpInterface op,
                                PatternRewriter &rewriter) const override {
    bool mixesChannels =
        !passesScalesOn(op) &&
        (onlyMovesElements(op) ||
         isa<ConcatOp, ReduceOp, AvgPoolOp, GlobalAvgPoolOp>(*op));
    if (!mixesChannels || !isF32Tensor(op->getResult(0)))
      return failure();
    bool hasChanged = false;
    for (OpOperand &use : op->getOpOperands()) {
      if (hasDeferredScales(use.get())) {
        addFence(use, rewriter);
        hasChanged = true;
      }
    }
    return success(hasChanged);
  }
};
} // namespace

void quantopt::addOpenVinoRewrites(RuntimeRewrites &rewrites) {
  rewrites.patterns.add(fenceCast).add<FenceDeferredScales>(
      rewrites.module.getContext());
}
