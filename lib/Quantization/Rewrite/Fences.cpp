//===- Fences.cpp - Keeps a compiler from moving casts --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewrite/Fences.h"
#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static void fence(OpOperand &use) {
  Value value = use.get();
  OpBuilder builder(use.getOwner());
  Value lowest = createConstant(
      builder, value.getLoc(),
      Tensor::copyOf<float>({}, std::numeric_limits<float>::lowest()));
  use.set(MaxOp::create(
      builder, value.getLoc(), value.getType(), value, lowest,
      builder.getStringAttr(getNodeName(value.getDefiningOp()) + ".fence"),
      nullptr));
  logDecision("fences", value, "gets a fence before {0}",
              use.getOwner()->getName());
}

/// Whether the compiler moves a cast of the result of `op` into it.
static bool drawsCast(Operation *op) {
  auto isScaling = [](Operation *op) {
    return isa_and_nonnull<MulOp, DivOp, AddOp, SubOp>(op) &&
           isConstant(op->getOperand(1));
  };
  while ((onlyMovesElements(op) && !isa<MaxPoolOp>(op)) || isScaling(op))
    op = op->getOperand(0).getDefiningOp();
  if (isa_and_nonnull<ConcatOp, NegOp>(op))
    return true;
  // A reduction takes in the activation functions before the cast too.
  while (isa_and_nonnull<UnaryOpInterface>(op) || isScaling(op))
    op = op->getOperand(0).getDefiningOp();
  return isa_and_nonnull<ReduceOp>(op);
}

void quantopt::addFences(Block &body) {
  // The floats that still owe the scales of a layer's channels.
  DenseSet<Value> scaled;
  for (Operation *op : getAllOps(body)) {
    if (isa<QuantizeOp>(op) && drawsCast(op->getOperand(0).getDefiningOp()))
      fence(op->getOpOperand(0));
    if (!isa<NodeOpInterface>(op) || !isF32Tensor(op->getResult(0)))
      continue;
    bool handsOn =
        isa<AddOp, SubOp, MulOp, DivOp, NegOp, ClampOp, PReluOp, LeakyReluOp,
            ReshapeOp, TransposeOp, FlattenOp, SqueezeOp, UnsqueezeOp>(op);
    bool mixesChannels =
        !handsOn && (onlyMovesElements(op) ||
                     isa<ConcatOp, ReduceOp, AvgPoolOp, GlobalAvgPoolOp>(op));
    for (OpOperand &use : op->getOpOperands()) {
      if (handsOn && scaled.contains(use.get()))
        scaled.insert(op->getResult(0));
      if (mixesChannels && scaled.contains(use.get()))
        fence(use);
    }
    // It takes channel factors beside a cast for scales too.
    if (isa<WeightedOpInterface>(op)
            ? isQuantized(op->getOperand(0).getType())
            : isa<BatchNormOp>(op) &&
                  llvm::any_of(op->getUsers(), llvm::IsaPred<QuantizeOp>))
      scaled.insert(op->getResult(0));
  }
}
