//===- EvaluatorRegistry.h - Evaluators by op name --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_EVALUATORREGISTRY_H
#define QUANTOPT_INTERPRETER_EVALUATORREGISTRY_H

#include "quantopt/Support/Tensor.h"
#include "llvm/ADT/StringMap.h"

#include "quantopt/Interpreter/Plan.h"
#include <functional>

namespace mlir {
class MLIRContext;
class Operation;
} // namespace mlir

namespace quantopt {

/// Runs opaque composites, and the ops of other dialects, which need not even
/// be registered. Each context has one. `attachEvaluator` is the way for ops
/// that must be fast.
class EvaluatorRegistry {
public:
  /// Gets row-major operands, which it must not change. It may be called from
  /// several threads at once.
  using Evaluator = std::function<Expected<Results>(mlir::Operation *op,
                                                    ArrayRef<Tensor> operands)>;

  /// Change it only while nothing runs in the context.
  static EvaluatorRegistry &get(mlir::MLIRContext &context);

  /// A composite goes by its domain and type, as in "com.acme.Warp".
  void add(StringRef opName, Evaluator evaluator) {
    evaluators[opName] = std::move(evaluator);
  }

  /// `lookUp` is asked for the ops that have no evaluator under their name, and
  /// returns null for those that it cannot run either.
  void setFallback(std::function<Evaluator(mlir::Operation *)> lookUp) {
    fallback = std::move(lookUp);
  }

  /// Null if `op` has no evaluator.
  Evaluator find(mlir::Operation *op) const;

  /// Fails unless `op` works on tensors that we can hold.
  static Error checkTypes(mlir::Operation *op);

  /// Calls the evaluator of `op`.
  Expected<Results> evaluate(mlir::Operation *op,
                             ArrayRef<Tensor> operands) const;

private:
  llvm::StringMap<Evaluator> evaluators;
  std::function<Evaluator(mlir::Operation *)> fallback;
};

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_EVALUATORREGISTRY_H
