//===- Entries.h - The networks of a module ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_ENTRIES_H
#define QUANTOPT_DIALECT_NET_IR_ENTRIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Support/Error.h"

// A module may hold several networks. The passes work on one of them, the
// entry, and the attributes of its module describe it. The attributes of each
// other one wait on its function.
namespace quantopt::net {

/// The functions with a body, in nested modules too, but for our wrappers.
SmallVector<mlir::func::FuncOp> listFunctions(mlir::ModuleOp module);

mlir::ModuleOp getOutermostModule(mlir::func::FuncOp function);

/// Whether `function` holds an op of that dialect.
bool usesDialect(mlir::func::FuncOp function, StringRef dialect);

/// Whether `function` holds ops of ours, or TOSA's.
bool holdsNodes(mlir::func::FuncOp function);

/// Makes `network` the entry of `module`, which holds it.
void selectEntry(mlir::ModuleOp module, mlir::func::FuncOp network);

/// The same, by a name such as "forward" or "inner::forward". An empty name
/// changes nothing.
Error selectEntry(mlir::ModuleOp module, StringRef name);

/// Keeps `findNetwork` at `network`, whatever becomes of the other functions.
void pinEntry(mlir::func::FuncOp network);

/// Makes each network that is quantized the entry in its turn, and last the one
/// that is the entry now, and calls `work` for each.
mlir::LogicalResult
forEachQuantized(mlir::ModuleOp module,
                 llvm::function_ref<mlir::LogicalResult()> work);

/// The function through which its callers reach `network`; null if they call it
/// themselves.
mlir::func::FuncOp findWrapper(mlir::func::FuncOp network);

/// Whether another function of its module refers to `network`.
bool hasCallers(mlir::func::FuncOp network);

/// Tells how to get TOSA, if `dialect` is one that other compilers keep
/// networks in. Otherwise empty.
StringRef explainRouteToTosa(StringRef dialect);

/// The dialects that `explainRouteToTosa` knows, the highest first.
inline constexpr StringRef kOtherNetworkDialects[] = {"torch", "stablehlo",
                                                      "vhlo", "linalg"};

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_ENTRIES_H
