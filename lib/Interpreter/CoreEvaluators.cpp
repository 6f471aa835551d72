//===- CoreEvaluators.cpp - Constants and casts ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Kernels/Blocks.h"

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
    convertElements(frame[held], frame[wide]);
    return Error::success();
  });
  builder.setStored(op, wide);
  return Error::success();
}

static Error planUnpack(UnpackOp op, PlanBuilder &builder) {
  auto reads = llvm::map_to_vector(op.getOperands(), [&](Value operand) {
    return builder.convert(builder.getStored(operand), Layout::RowMajor);
  });
  Slot real =
      builder.addTensor({ElementType::F32, Shape(op.getType().getShape())});
  builder.addLateStep(
      reads, real, [=, bits = op.getBitsAttr().getInt()](Frame frame) {
        PackedBlocks{bits, frame[reads[0]], frame[reads[1]],
                     reads.size() > 2 ? frame[reads[2]] : Tensor()}
            .unpack(frame[real]);
        return Error::success();
      });
  builder.setStored(op, real);
  return Error::success();
}

/// A result type may know more than its operand's, and scales depend on it.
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

static Error planCast(CastOp op, PlanBuilder &builder) {
  builder.setReal(op, builder.getStored(op.getInput()));
  return Error::success();
}

void quantopt::attachCoreEvaluators(MLIRContext &context) {
  attachEvaluator<planConstant, ConstantOp>(context);
  attachEvaluator<planIdentity, ObserveOp, StorageCastOp>(context);
  attachEvaluator<planConversion, QuantizeOp, DequantizeOp, RequantizeOp>(
      context);
  attachEvaluator<planCast, CastOp>(context);
  attachEvaluator<planUnpack, UnpackOp>(context);
}
