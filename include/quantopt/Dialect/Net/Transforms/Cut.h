//===- Cut.h - Cuts a network at named tensors ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_TRANSFORMS_CUT_H
#define QUANTOPT_DIALECT_NET_TRANSFORMS_CUT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Support/Error.h"

namespace quantopt::net {

using NamedValue = std::pair<std::string, mlir::Value>;

/// Makes the given values the first inputs, and then drops the nodes and the
/// other inputs that nothing needs.
Error replaceInputs(mlir::func::FuncOp network, ArrayRef<NamedValue> inputs);

/// Does what `--net-cut` describes. Returns whether that changed anything.
Expected<bool> cutNetwork(mlir::func::FuncOp network,
                          ArrayRef<std::string> inputs,
                          ArrayRef<std::string> outputs);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_TRANSFORMS_CUT_H
