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
/// be registered. Each context has one registry. Ops that must be fast use
/// `attachEvaluator` instead.
class EvaluatorRegistry {
public:
  /// An evaluator gets row-major operands, which it must not change. It may be
  /// called from several threads at once.
  using Evaluator = std::function<Expected<Results>(mlir::Operation *op,
                                                    ArrayRef<Tensor> operands)>;

  /// The registry may be changed only while nothing runs in the context.
  static EvaluatorRegistry &get(mlir::MLIRContext &context);

  /// A composite is named by its domain and type, as in "com.acme.Warp".
  void add(StringRef opName, Evaluator evaluator) {
    evaluators[opName] = std::move(evaluator);
  }

  /// `lookUp` is asked for the ops that have no evaluator under their name, and
  /// returns null for those that it cannot run either.
  void setFallback(std::function<Evaluator(mlir::Operation *)> lookUp) {
    fallback = std::move(lookUp);
  }

  /// Returns null if `op` has no evaluator.
  Evaluator find(mlir::Operation *op) const;

  /// Fails unless all results of `op` are ranked tensors of supported elements.
  static Error checkTypes(mlir::Operation *op);

  Expected<Results> evaluate(mlir::Operation *op,
                             ArrayRef<Tensor> operands) const;

private:
  llvm::StringMap<Evaluator> evaluators;
  std::function<Evaluator(mlir::Operation *)> fallback;
};

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_EVALUATORREGISTRY_H
