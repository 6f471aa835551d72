//===- EvaluatorRegistry.cpp - Evaluators by op name ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/EvaluatorRegistry.h"

#include "mlir/IR/DialectInterface.h"
#include "mlir/IR/Operation.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"

using namespace mlir;
using namespace quantopt;

namespace quantopt {
/// Ties a registry's lifetime to that of a context.
struct EvaluatorRegistryInterface final
    : DialectInterface::Base<EvaluatorRegistryInterface> {
  explicit EvaluatorRegistryInterface(Dialect *dialect) : Base(dialect) {}
  EvaluatorRegistry registry;
};
} // namespace quantopt

EvaluatorRegistry &EvaluatorRegistry::get(MLIRContext &context) {
  auto *dialect = context.getOrLoadDialect<net::NetDialect>();
  if (auto *existing =
          dialect->getRegisteredInterface<EvaluatorRegistryInterface>())
    return existing->registry;
  return dialect->addInterface<EvaluatorRegistryInterface>().registry;
}

Error EvaluatorRegistry::checkTypes(Operation *op) {
  for (Type type : op->getResultTypes()) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !(net::isPlain(tensor) || net::isQuantized(tensor)))
      return makeError(
          "only ranked tensors of numbers can be computed, not {0}", type);
    QO_TRY(net::checkTensorType(tensor));
  }
  return Error::success();
}

EvaluatorRegistry::Evaluator EvaluatorRegistry::find(Operation *op) const {
  if (isa<net::CompositeOp>(op) &&
      !(llvm::all_of(op->getOperandTypes(), net::isHeld) &&
        llvm::all_of(op->getResultTypes(), net::isHeld)))
    return nullptr;
  Evaluator found = evaluators.lookup(net::getKindName(op));
  if (!found && fallback)
    found = fallback(op);
  if (!found)
    return nullptr;
  return [found](Operation *node, ArrayRef<Tensor> operands) {
    return found(node, llvm::map_to_vector(operands, [](const Tensor &operand) {
                   return operand.convertTo(Layout::RowMajor);
                 }));
  };
}

Expected<Results> EvaluatorRegistry::evaluate(Operation *op,
                                              ArrayRef<Tensor> operands) const {
  Evaluator evaluator = find(op);
  return evaluator ? evaluator(op, operands) : makeError("has no evaluator");
}
