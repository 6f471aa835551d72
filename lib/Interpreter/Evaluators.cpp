//===- Evaluators.cpp - The evaluators of each op family ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Evaluators.h"

#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Interpreter/EvaluatorRegistry.h"
#include "quantopt/Kernels/Resample.h"

using namespace mlir;
using namespace quantopt;

#include "quantopt/Interpreter/Evaluator.cpp.inc"

void quantopt::registerNetEvaluators(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, net::NetDialect *) {
    // The registry is created now, since threads could race to create it later.
    EvaluatorRegistry::get(*context);
    attachCoreEvaluators(*context);
    attachElementwiseEvaluators(*context);
    attachControlEvaluators(*context);
    attachIndexEvaluators(*context);
    attachRecurrentEvaluator(*context);
    attachLinearEvaluators(*context);
    attachRescaleEvaluators(*context);
    attachShapeEvaluators(*context);
    attachSignalEvaluators(*context);
    attachSpatialEvaluators(*context);
  });
}

Layout quantopt::chooseLayout(const PlanBuilder &builder, ArrayRef<Slot> slots,
                              size_t rank) {
  for (Slot slot : slots) {
    TensorDesc desc = builder.describe(slot);
    if (desc.getRank() == rank && desc.layout == Layout::ChannelsLast)
      return Layout::ChannelsLast;
  }
  return Layout::RowMajor;
}

Slot quantopt::addGather(PlanBuilder &builder, Slot input, size_t axis,
                         Shape indices, const Tensor &fill) {
  TensorDesc desc = builder.describe(input);
  desc.shape[axis] = std::ssize(indices);
  return builder.addMap(input, desc,
                        [axis, fill, indices = std::move(indices)](
                            const Tensor &in, const Tensor &out) {
                          gatherAlong(in, axis, indices, out, fill);
                        });
}
