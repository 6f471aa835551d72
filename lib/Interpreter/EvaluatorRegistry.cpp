//===- EvaluatorRegistry.cpp - Evaluators by op name ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/EvaluatorRegistry.h"

#include "mlir/IR/DialectInterface.h"
#include "mlir/IR/Operation.h"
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

Expected<Results> EvaluatorRegistry::evaluate(Operation *op,
                                              ArrayRef<Tensor> operands) const {
  SmallVector<Tensor> plain;
  for (const Tensor &operand : operands)
    plain.push_back(operand.convertTo(Layout::RowMajor));
  return evaluators.at(op->getName().getStringRef())(op, plain);
}
