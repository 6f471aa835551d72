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

/// Returns the function that is marked as the entry, or else the only network
/// in the module and its nested modules, or the function named `main`, or the
/// only function that nothing calls. Fails unless it passes `checkSignature`.
Expected<mlir::func::FuncOp> findNetwork(mlir::ModuleOp module);

/// Checks that `network` is one block, and that its inputs and outputs are
/// tensors of supported types with distinct names.
Error checkSignature(mlir::func::FuncOp network);

std::vector<InputSpec> getInputSpecs(mlir::func::FuncOp network);
std::vector<std::string> getOutputNames(mlir::func::FuncOp network);

/// Whether `op` computes something: a named op of ours, or an op of another
/// dialect that is no constant.
bool isNode(mlir::Operation *op);

/// Returns the names of the nodes around `op`, each followed by a slash.
std::string getScope(mlir::Operation *op);

/// Returns the name of `node` within its scope, which may be empty.
StringRef getNodeName(mlir::Operation *node);
void setNodeName(mlir::Operation *node, const llvm::Twine &name);

/// Returns the names of the nodes that were merged into `node`.
SmallVector<StringRef> getFusedNames(mlir::Operation *node);
void addFusedName(mlir::Operation *node, StringRef name);
/// Adds all names of `absorbed`, which is about to be erased, to the fused
/// names of `survivor`.
void inheritNames(mlir::Operation *survivor, mlir::Operation *absorbed);

/// Gives each node a name that no other node or input has. The first holder
/// of a name keeps it.
void assignNodeNames(mlir::func::FuncOp network);

/// Returns the scoped name of the input or node that defines `value`, with ":1"
/// and so on for later results. The name is empty if the node has none, or if
/// `value` only passes another value on.
std::string getTensorName(mlir::Value value);
/// Returns the name of the first result of `node`.
inline std::string getResultName(mlir::Operation *node) {
  return getTensorName(node->getResult(0));
}

/// Returns the file that the location of `op` names, or an empty string.
StringRef getSourceFile(mlir::Operation *op);

/// Returns the values that have a name after `assignNodeNames`, in topological
/// order.
SmallVector<mlir::Value> getNamedValues(mlir::func::FuncOp network);

/// Returns the `net.backend` of `op` or of a node around it, or an empty name.
StringRef getBackend(mlir::Operation *op);

/// Returns a text such as "node 'conv1' (net.conv)", for messages.
std::string describeNode(mlir::Operation *node);

/// Adds the name and the location of `node` to a failure. `report` then emits
/// the message at that location.
Error atNode(mlir::Operation *node, Error error);

/// Emits the message of a failure at `loc`.
mlir::LogicalResult report(mlir::Location loc, Error error);

/// Records the current format version, which includes all earlier ones.
void stampVersion(mlir::ModuleOp module);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_NETWORK_H
