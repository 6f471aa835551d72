//===- RescaleEvaluators.cpp - Rescales and tables ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IntegerOps.h"
#include "quantopt/Kernels/Indexing.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// Plans `fn(input, result)` on stored elements, in the input's layout.
template <typename Fn>
static Error planStored(Operation *op, PlanBuilder &builder, Fn fn) {
  Value result = op->getResult(0);
  Slot input = builder.getStored(op->getOperand(0));
  builder.setStored(
      result,
      builder.addMap(
          input, builder.describe(input).with(getStorageType(result.getType())),
          fn));
  return Error::success();
}

static Error planRescale(RescaleOp op, PlanBuilder &builder) {
  return planStored(
      op, builder,
      [params = op.getParams()](const Tensor &in, const Tensor &out) {
        applyRescale(in, params, out);
      });
}

static Error planTable(TableOp op, PlanBuilder &builder) {
  return planStored(
      op, builder,
      [entries = getConstant(op.getEntries()).toVector<int32_t>()](
          const Tensor &in, const Tensor &out) {
        applyTable(in, entries, out);
      });
}

static Error planLeadingZeros(LeadingZerosOp op, PlanBuilder &builder) {
  return planStored(op, builder, [](const Tensor &in, const Tensor &out) {
    llvm::transform(in.getValues<int32_t>(), out.getData<int32_t>(),
                    llvm::countl_zero<uint32_t>);
  });
}

static Error planBitwise(BitwiseOp op, PlanBuilder &builder) {
  Slot lhs = builder.getStored(op.getLhs());
  Slot rhs = builder.getStored(op.getRhs());
  Shape shape = builder.getShape(op);
  Slot result =
      builder.addTensor({getStorageType(op.getType()), shape,
                         chooseLayout(builder, {lhs, rhs}, shape.size())});
  builder.addStep(
      {lhs, rhs}, result,
      [=, kind = static_cast<BitOperation>(op.getKind())](Frame frame) {
        applyBitwise(kind, frame[lhs], frame[rhs], frame[result]);
        return Error::success();
      });
  builder.setStored(op, result);
  return Error::success();
}

void quantopt::attachRescaleEvaluators(MLIRContext &context) {
  attachEvaluator<planBitwise, BitwiseOp>(context);
  attachEvaluator<planLeadingZeros, LeadingZerosOp>(context);
  attachEvaluator<planRescale, RescaleOp>(context);
  attachEvaluator<planTable, TableOp>(context);
}
