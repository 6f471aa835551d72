//===- CutNames.h - The names that a cut can use ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_CUTNAMES_H
#define QUANTOPT_DIALECT_NET_IR_CUTNAMES_H

#include "mlir/IR/Operation.h"

// Passes merge and split nodes, but `inputs` and `outputs` name the tensors of
// the model as it came. An op's location remembers the tensor that it leads to.
namespace quantopt::net {

/// Empty if it has none.
llvm::StringRef getCutName(mlir::Operation *op);

/// An empty name changes nothing.
void setCutName(mlir::Operation *op, llvm::StringRef name);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_CUTNAMES_H
