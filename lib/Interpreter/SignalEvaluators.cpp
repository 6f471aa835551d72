//===- SignalEvaluators.cpp - Spectra and noise ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"
#include "quantopt/Dialect/Net/IR/SignalOps.h"
#include "quantopt/Kernels/Signal.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

static Error planFourier(FourierOp op, PlanBuilder &builder) {
  Slot input = builder.convert(builder.getReal(op.getInput(), ElementType::F64),
                               Layout::RowMajor);
  builder.setReal(op, builder.addMap(input, builder.describe(input),
                                     [isInverse = op.getInverse()](
                                         const Tensor &in, const Tensor &out) {
                                       applyFourier(in, isInverse, out);
                                     }));
  return Error::success();
}

static Error planNoise(NoiseOp op, PlanBuilder &builder) {
  builder.setReal(
      op, builder.addMap(builder.getStored(op.getShape()),
                         {ElementType::F32, builder.getShape(op)},
                         [seed = op.getSeed(), isNormal = op.getNormal()](
                             const Tensor &, const Tensor &out) {
                           fillWithNoise(seed, isNormal, out);
                         }));
  return Error::success();
}

void quantopt::attachSignalEvaluators(MLIRContext &context) {
  attachEvaluator<planFourier, FourierOp>(context);
  attachEvaluator<planNoise, NoiseOp>(context);
}
