//===- Verify.h - Verifies ops that an importer built -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_VERIFY_H
#define QUANTOPT_DIALECT_NET_IR_VERIFY_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

namespace quantopt::net {

/// Runs the verifier, and returns its complaint instead of emitting it.
llvm::Error verifyQuietly(mlir::Operation *op);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_VERIFY_H
