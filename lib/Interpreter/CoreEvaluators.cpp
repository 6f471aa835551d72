//===- CoreEvaluators.cpp - Constants and casts ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Kernels/Blocks.h"
#include "quantopt/Kernels/Quantize.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Error planConstant(ConstantOp op, PlanBuilder &builder) {
  QO_ASSIGN(Tensor value, readElementsAttr(op.getValue()));
  Slot held = builder.addConstant(value);
  builder.setStored(op, held);
  if (!isWidened(op))
    return Error::success();
  Slot wide = builder.addTensor(value.getDesc().with(ElementType::F32));
  builder.addLateStep(held, wide, [=](Frame frame) {
    widenInto(frame[held], frame[wide]);
    return Error::success();
  });
  builder.setStored(op, wide);
  return Error::success();
}

static Error planDecode(DecodeOp op, PlanBuilder &builder) {
  auto reads = llvm::map_to_vector(op.getOperands(), [&](Value operand) {
    return builder.convert(builder.getStored(operand), Layout::RowMajor);
  });
  Shape shape(op.getType().getShape());
  Slot real = builder.addTensor({ElementType::F32, shape});
  builder.addLateStep(reads, real, [=, format = op.getFormat()](Frame frame) {
    EncodedTensor weights{format, shape};
    llvm::append_range(weights.parts, frame.read(reads));
    weights.decodeInto(frame[real]);
    return Error::success();
  });
  builder.setStored(op, real);
  return Error::success();
}

/// A result type may have static extents that the operand's type lacks. They
/// must hold, since per-channel scales depend on them.
static Error checkResultShape(Operation *op, const PlanBuilder &builder) {
  Shape shape = builder.getShape(op->getOperand(0));
  ShapeRef declared = getTensorType(op->getResult(0)).getShape();
  if (areCompatible(shape, declared))
    return Error::success();
  return makeError("the operand has shape {0}, but the result type says {1}",
                   formatShape(shape), formatShape(declared));
}

static Error planIdentity(Operation *op, PlanBuilder &builder) {
  QO_TRY(checkResultShape(op, builder));
  builder.setStored(op->getResult(0), builder.getStored(op->getOperand(0)));
  return Error::success();
}

static Error planConversion(Operation *op, PlanBuilder &builder) {
  QO_TRY(checkResultShape(op, builder));
  builder.setReal(op->getResult(0), builder.getReal(op->getOperand(0)));
  return Error::success();
}

static Error planRoundDynamic(RoundDynamicOp op, PlanBuilder &builder) {
  QO_TRY(checkResultShape(op, builder));
  Slot slot = builder.convert(builder.getReal(op.getInput()), Layout::RowMajor);
  int64_t size = op.getBlock() ? op.getBlockAttr().getInt() : 0;
  if (builder.describe(slot).getNumElements() == 0) {
    builder.setReal(op, slot);
    return Error::success();
  }
  Slot rounded = builder.addTensor(builder.describe(slot));
  auto round = [=](Frame frame) {
    const Tensor &real = frame[slot];
    if (size == 0)
      roundDynamically(real, frame[rounded]);
    else
      roundInBlocks(real, std::min(size, real.getShape().back()),
                    frame[rounded]);
    return Error::success();
  };
  // A layer that multiplies bytes does not read the floats.
  if (builder.getConstant(op.getInput()))
    builder.addStep(slot, rounded, round);
  else
    builder.addLateStep(slot, rounded, round);
  builder.setReal(op, rounded);
  return Error::success();
}

static Error planCast(CastOp op, PlanBuilder &builder) {
  builder.setReal(op, builder.getStored(op.getInput()));
  return Error::success();
}

void quantopt::attachCoreEvaluators(MLIRContext &context) {
  attachEvaluator<planConstant, ConstantOp>(context);
  attachEvaluator<planIdentity, BarrierOp, ObserveOp, StorageCastOp>(context);
  attachEvaluator<planConversion, QuantizeOp, DequantizeOp, RequantizeOp>(
      context);
  attachEvaluator<planCast, CastOp>(context);
  attachEvaluator<planDecode, DecodeOp>(context);
  attachEvaluator<planRoundDynamic, RoundDynamicOp>(context);
}
