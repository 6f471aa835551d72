//===- Network.h - A function seen as a network ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NETWORK_H
#define QUANTOPT_DIALECT_NET_IR_NETWORK_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "quantopt/Support/Samples.h"

namespace quantopt::net {

/// The function that is marked as the entry, or else the only network in the
/// module and those within it, or the one named `main`, or the only one that
/// nothing calls. Checks that it is one block on tensors that we can hold.
Expected<mlir::func::FuncOp> findNetwork(mlir::ModuleOp module);

/// The checks of `findNetwork`.
Error checkSignature(mlir::func::FuncOp network);

std::vector<InputSpec> getInputSpecs(mlir::func::FuncOp network);
std::vector<std::string> getOutputNames(mlir::func::FuncOp network);

/// Whether `op` computes something: a named op of ours, or an op of another
/// dialect that is no constant.
bool isNode(mlir::Operation *op);

/// The names of the nodes around `op`, each followed by a slash.
std::string getScope(mlir::Operation *op);

/// The name of a node within its scope; empty if it has none.
StringRef getNodeName(mlir::Operation *node);
void setNodeName(mlir::Operation *node, const llvm::Twine &name);

/// The names of the nodes that were merged into `node`.
SmallVector<StringRef> getFusedNames(mlir::Operation *node);
void addFusedName(mlir::Operation *node, StringRef name);
/// Makes the names of `absorbed`, which is about to go, lead to `survivor`.
void inheritNames(mlir::Operation *survivor, mlir::Operation *absorbed);

/// Gives each node a name that no other node or input has. The first holder
/// of a name keeps it.
void assignNodeNames(mlir::func::FuncOp network);

/// The scoped name of the input or node that `value` comes from, with ":1" and
/// so on for its later results. Empty if it has none, or is merely passed on.
std::string getTensorName(mlir::Value value);

/// The values that have a name once the nodes do, in topological order.
SmallVector<mlir::Value> getNamedValues(mlir::func::FuncOp network);

/// The `net.backend` of `op` or of a node around it; empty if there is none.
StringRef getBackend(mlir::Operation *op);

/// "node 'conv1' (net.conv)", for messages.
std::string describeNode(mlir::Operation *node);

/// Names `node` in the message of a failure, which `report` then emits there.
Error atNode(mlir::Operation *node, Error error);

/// Emits the message of a failure at `loc`.
mlir::LogicalResult report(mlir::Location loc, Error error);

/// Records the current format version, of which each earlier one is a part.
void stampVersion(mlir::ModuleOp module);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_NETWORK_H
