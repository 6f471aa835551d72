//===- Verify.h - Helps importers to build sound ops ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_VERIFY_H
#define QUANTOPT_DIALECT_NET_IR_VERIFY_H

#include "mlir/IR/Builders.h"
#include "llvm/Support/Error.h"

namespace quantopt::net {

/// Runs `work`. If that fails, this returns the last error that it has emitted.
/// No handler sees those errors.
llvm::Error captureErrors(mlir::MLIRContext *context,
                          llvm::function_ref<mlir::LogicalResult()> work);

/// Runs the verifier, and returns its complaint instead of emitting it.
llvm::Error verifyQuietly(mlir::Operation *op);

/// Creates a node, and infers the shape of its result. The result has
/// `elementType`, or else that of the first operand. If inference fails, the
/// reason goes to `failure`, unless that already holds an earlier reason.
mlir::Value createInferred(mlir::OpBuilder &builder, mlir::Location loc,
                           llvm::StringRef opName, mlir::ValueRange operands,
                           llvm::ArrayRef<mlir::NamedAttribute> attributes,
                           mlir::Type elementType,
                           std::optional<std::string> &failure);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_VERIFY_H
