//===- Evaluators.h - The evaluators of each op family --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_INTERPRETER_EVALUATORS_H
#define QUANTOPT_LIB_INTERPRETER_EVALUATORS_H

#include "quantopt/Interpreter/Evaluator.h"

namespace quantopt {

void attachCoreEvaluators(mlir::MLIRContext &context);
void attachElementwiseEvaluators(mlir::MLIRContext &context);
void attachControlEvaluators(mlir::MLIRContext &context);
void attachIndexEvaluators(mlir::MLIRContext &context);
void attachRecurrentEvaluator(mlir::MLIRContext &context);
void attachLinearEvaluators(mlir::MLIRContext &context);
void attachRescaleEvaluators(mlir::MLIRContext &context);
void attachShapeEvaluators(mlir::MLIRContext &context);
void attachSignalEvaluators(mlir::MLIRContext &context);
void attachSpatialEvaluators(mlir::MLIRContext &context);

using RowFunction = std::function<void(const float *, float *, size_t)>;

/// Returns a vectorised kernel for the ops that are hot in real networks, and a
/// loop over the scalar function for the rest.
RowFunction getRowFunction(net::UnaryOpInterface unary);

/// Returns channels-last if a slot with `rank` axes has that layout, since the
/// next convolution will need it.
Layout chooseLayout(const PlanBuilder &builder, ArrayRef<Slot> slots,
                    size_t rank);

/// Adds a step that picks `indices` along `axis`. See `gatherAlong`.
Slot addGather(PlanBuilder &builder, Slot input, size_t axis, Shape indices,
               const Tensor &fill = {});

} // namespace quantopt

#endif // QUANTOPT_LIB_INTERPRETER_EVALUATORS_H
