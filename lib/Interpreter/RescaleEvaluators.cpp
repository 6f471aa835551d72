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
static Error planStored(Operation *op, PlanBuilder &builder, Fn fn,
                        std::optional<size_t> wholeAxis = {}) {
  Value result = op->getResult(0);
  builder.setStored(
      result, builder.addElementwiseMap(builder.getStored(op->getOperand(0)),
                                        getStorageType(result.getType()), fn,
                                        wholeAxis));
  return Error::success();
}

static Error planRescale(RescaleOp op, PlanBuilder &builder) {
  RescaleParams params = op.getParams();
  return planStored(
      op, builder,
      [=](const Tensor &in, const Tensor &out) {
        applyRescale(in, params, out);
      },
      params.axis);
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
      builder.addElementwise({lhs, rhs},
                             {getStorageType(op.getType()), shape,
                              chooseLayout(builder, {lhs, rhs}, shape.size())},
                             [kind = static_cast<BitOperation>(op.getKind())](
                                 ArrayRef<Tensor> in, const Tensor &out) {
                               applyBitwise(kind, in[0], in[1], out);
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
