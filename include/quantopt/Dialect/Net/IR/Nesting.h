//===- Nesting.h - Looking through nested nets ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_DIALECT_NET_IR_NESTING_H
#define QUANTOPT_DIALECT_NET_IR_NESTING_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Support/Error.h"

namespace quantopt::net {

/// Returns the number of nodes whose regions enclose `op`.
unsigned getNestingDepth(mlir::Operation *op);

/// Returns the nets that `op` holds. The regions of composites and of other
/// dialects' ops do not count as nets.
SmallVector<mlir::Block *, 2> getNestedNets(mlir::Operation *op);

/// Returns the ops of `body` and of the nets nested in it, terminators
/// included, in topological order. An op comes before the ops that it holds.
SmallVector<mlir::Operation *> getAllOps(mlir::Block &body);

/// Returns the value that an argument of a nested net, or a result of a
/// subgraph, passes on unchanged. Returns null for any other value.
mlir::Value getPassedValue(mlir::Value value);

/// Follows `getPassedValue` to where the tensor is computed.
mlir::Value getOrigin(mlir::Value value);

/// Turns each `func.call` into a `net.subgraph` that holds a copy of its
/// callee, and erases the callees. Constants of other dialects become ours, and
/// constants move into the nets that read them.
Error expandCalls(mlir::func::FuncOp network);

/// Gives the nets of `op` copies of the constants that it passes to them, and
/// drops the passed operands that no net reads.
void sinkConstants(mlir::Operation *op);

/// Replaces each `net.subgraph` by its nodes, under their scoped names. With
/// `keepFloat`, a subgraph that has a `net.float_reason` stays.
void inlineSubgraphs(mlir::func::FuncOp network, bool keepFloat = false);

/// Inlines each call and each `net.subgraph` of `network`, for a file format
/// that has neither.
Error flattenNetwork(mlir::func::FuncOp network);

/// Replaces an op that runs its one block once by the ops of that block.
void replaceByBody(mlir::Operation *op);

} // namespace quantopt::net

#endif // QUANTOPT_DIALECT_NET_IR_NESTING_H
