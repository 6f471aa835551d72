//===- TableChains.h - Ops that one table can replace -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_TABLECHAINS_H
#define QUANTOPT_QUANTIZATION_TABLECHAINS_H

#include "mlir/IR/Builders.h"
#include "quantopt/Calibration/LookupTable.h"

namespace quantopt {

/// Ops that together apply one function to each element of one tensor.
struct TableChain {
  mlir::Value source;
  /// The ops are in topological order. Only the last has readers outside the
  /// chain.
  SmallVector<mlir::Operation *, 1> ops;
  /// This is set if the chain shares its table with other layers.
  std::optional<LookupTable> shared;

  /// Returns the chain that `ops` form, if they form one. The caller has
  /// checked that a table can compute each op.
  static std::optional<TableChain> of(ArrayRef<mlir::Operation *> ops);

  mlir::Value getResult() const { return ops.back()->getResult(0); }
  /// Returns the function that the chain computes. Quantized types inside the
  /// chain saturate, but do not round.
  ScalarFunction getFunction() const;
};

enum class TableUse : uint8_t {
  Never,
  /// The op may join a chain, but needs no table for itself.
  Joins,
  Needs,
};

/// Returns whether `op` needs a table or may join one, as far as its kind and
/// its operands tell.
TableUse getTableUse(mlir::Operation *op, bool leakyReluUsesTable);

/// Returns the longest chains of `body` in which some op needs a table. `isEnd`
/// tells which values a chain may start from and end in.
std::vector<TableChain>
findTableChains(mlir::Block &body,
                llvm::function_ref<TableUse(mlir::Operation *)> getUse,
                llvm::function_ref<bool(mlir::Value)> isEnd);

/// Creates a `net.table` that takes over the names of `chain`. `input` has the
/// type of the table's input.
Expected<mlir::Value> createTable(mlir::OpBuilder &builder,
                                  const TableChain &chain,
                                  const LookupTable &table, mlir::Value input);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_TABLECHAINS_H
