//===- CutNames.h - The names that a cut can use ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_CUTNAMES_H
#define QUANTOPT_DIALECT_NET_IR_CUTNAMES_H

#include "mlir/IR/Operation.h"

// Passes merge and split nodes, but the keys `inputs` and `outputs` name the
// tensors of the original model. So an op's location records its *cut name*,
// which is the name of the original tensor that the op helps to compute.
namespace quantopt::net {

/// Returns an empty name if the location of `op` records none.
llvm::StringRef getCutName(mlir::Operation *op);

/// Does nothing if `name` is empty.
void setCutName(mlir::Operation *op, llvm::StringRef name);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_CUTNAMES_H
