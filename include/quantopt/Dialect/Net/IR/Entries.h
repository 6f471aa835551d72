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
// *entry*, which the attributes of its module describe. Each other network
// keeps those attributes on its function, under `net.parked`.
namespace quantopt::net {

/// Returns the functions that have a body, in nested modules too. The wrappers
/// that `updateSignature` adds are left out.
SmallVector<mlir::func::FuncOp> listFunctions(mlir::ModuleOp module);

mlir::ModuleOp getOutermostModule(mlir::func::FuncOp function);

/// Whether `function` holds an op of `dialect`.
bool usesDialect(mlir::func::FuncOp function, StringRef dialect);

/// Whether `function` holds an op of the net or the TOSA dialect.
bool holdsNodes(mlir::func::FuncOp function);

/// Makes `network` the entry of `module`, which holds it.
void selectEntry(mlir::ModuleOp module, mlir::func::FuncOp network);

/// Selects the entry by a name such as "forward" or "inner::forward". An empty
/// name changes nothing.
Error selectEntry(mlir::ModuleOp module, StringRef name);

/// Marks `network` as the entry if there are other functions, so that
/// `findNetwork` still finds it when those change.
void pinEntry(mlir::func::FuncOp network);

/// Makes each quantized network the entry in turn, and calls `work` for it. The
/// current entry comes last, so that it is still the entry afterwards.
mlir::LogicalResult
forEachQuantized(mlir::ModuleOp module,
                 llvm::function_ref<mlir::LogicalResult()> work);

/// Returns the wrapper through which other functions call `network`, or null if
/// there is no wrapper.
mlir::func::FuncOp findWrapper(mlir::func::FuncOp network);

/// Whether another function of its module refers to `network`.
bool hasCallers(mlir::func::FuncOp network);

/// Returns advice on how to convert a network in `dialect` to TOSA. The text is
/// empty unless `dialect` is in `kOtherNetworkDialects`.
StringRef explainRouteToTosa(StringRef dialect);

/// Other compilers keep networks in these dialects, which are listed from the
/// highest level to the lowest.
inline constexpr StringRef kOtherNetworkDialects[] = {"torch", "stablehlo",
                                                      "vhlo", "linalg"};

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_ENTRIES_H
