//===- Verify.cpp - Verifies ops that an importer built -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Verify.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

llvm::Error quantopt::net::verifyQuietly(Operation *op) {
  std::string message;
  ScopedDiagnosticHandler capture(op->getContext(), [&](Diagnostic &complaint) {
    message = complaint.str();
  });
  if (succeeded(verify(op)))
    return llvm::Error::success();
  return llvm::createStringError(message);
}
