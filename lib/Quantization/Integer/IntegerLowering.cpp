//===- IntegerLowering.cpp - Ties each op to its integer form -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/IntegerLowering.h"

#include "Analysis/Roles.h"
#include "Integer/Lowerings.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"

#include "quantopt/Quantization/IntegerLowering.cpp.inc"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// The pass applies the bounds, as it would a fused clamp.
static Expected<Scaled> lower(ClampOp op, IntegerBuilder &math) {
  return math.read(op.getInput());
}

static Expected<Scaled> lower(RequantizeOp op, IntegerBuilder &math) {
  return math.read(op.getInput());
}

namespace {
template <typename Op>
struct Model final : IntegerLoweringOpInterface::ExternalModel<Model<Op>, Op> {
  Expected<Scaled> lowerToInteger(Operation *op, IntegerBuilder &math) const {
    return lower(cast<Op>(op), math);
  }
  bool isIntegerAlready(Operation *op) const { return onlyMovesElements(op); }
};
} // namespace

template <typename... Ops>
static void attachModels(MLIRContext &context) {
  (Ops::template attachInterface<Model<Ops>>(context), ...);
}

void quantopt::attachIntegerLowerings(MLIRContext &context) {
  context.getOrLoadDialect<NetDialect>();
  if (OperationName(ClampOp::getOperationName(), &context)
          .hasInterface<IntegerLoweringOpInterface>())
    return;
  attachModels<AvgPoolOp, ClampOp, GlobalAvgPoolOp, LayerNormOp, LeakyReluOp,
               ReduceOp, RequantizeOp, ResizeOp, SoftmaxOp>(context);
}
