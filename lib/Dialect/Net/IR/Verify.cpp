//===- Verify.cpp - Helps importers to build sound ops --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Verify.h"

#include "mlir/IR/Verifier.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"

using namespace mlir;

llvm::Error quantopt::net::captureErrors(MLIRContext *context,
                                         function_ref<LogicalResult()> work) {
  std::string message;
  ScopedDiagnosticHandler capture(context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
      return failure();
    message = diagnostic.str();
    return success();
  });
  if (succeeded(work()))
    return llvm::Error::success();
  return llvm::createStringError(message);
}

llvm::Error quantopt::net::verifyQuietly(Operation *op) {
  return captureErrors(op->getContext(), [&] { return verify(op); });
}

Value quantopt::net::createInferred(OpBuilder &builder, Location loc,
                                    StringRef opName, ValueRange operands,
                                    ArrayRef<NamedAttribute> attributes,
                                    Type elementType,
                                    std::optional<std::string> &failure) {
  RankedTensorType type = getTensorType(operands.front());
  Operation *op = builder.create(OperationState(
      loc, opName, operands, elementType ? Type(type.clone(elementType)) : type,
      attributes));
  Value result = op->getResult(0);
  if (Expected<Shape> shape =
          cast<NodeOpInterface>(op).inferShape(ShapeQuery()))
    result.setType(getTensorType(result).clone(*shape));
  else
    failure = failure.value_or(toString(shape.takeError()));
  return result;
}
