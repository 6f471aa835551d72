//===- Evaluator.h - How an op is run -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_EVALUATOR_H
#define QUANTOPT_INTERPRETER_EVALUATOR_H

#include "mlir/IR/OpDefinition.h"
#include "quantopt/Interpreter/PlanBuilder.h"

#include "quantopt/Interpreter/Evaluator.h.inc"

namespace quantopt {

template <auto PlanFn, typename Op>
struct EvaluatorModel final
    : EvaluatorOpInterface::ExternalModel<EvaluatorModel<PlanFn, Op>, Op> {
  Error plan(mlir::Operation *op, PlanBuilder &builder) const {
    return PlanFn(llvm::cast<Op>(op), builder);
  }
};

/// Makes `Error PlanFn(Op, PlanBuilder &)` the evaluator of each of `Ops`.
template <auto PlanFn, typename... Ops>
void attachEvaluator(mlir::MLIRContext &context) {
  (Ops::template attachInterface<EvaluatorModel<PlanFn, Ops>>(context), ...);
}

/// Attaches the evaluators of all `net` ops once the dialect loads.
void registerNetEvaluators(mlir::DialectRegistry &registry);

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_EVALUATOR_H
