//===- Layouts.h - The memory orders that a runtime chooses ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LAYOUTS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LAYOUTS_H

#include "Analysis/Work.h"

namespace quantopt {

struct Target;

/// Describes how one op runs after the runtime has optimized the graph.
struct OpLayout {
  /// The op reads its operands in this order.
  MemoryOrder operands = MemoryOrder::Plain;
  MemoryOrder result = MemoryOrder::Plain;
  /// A fused op runs inside a neighbour's kernel, and has none of its own.
  bool isFused = false;
};

/// Predicts the layout of each op of one network, in topological order.
class Layouts {
public:
  Layouts(const QuantizeState &state, mlir::func::FuncOp network,
          const SeenShapes &seen, Spelling spelling);

  /// Chooses the layout of `op`, whose producers must have theirs.
  OpLayout place(mlir::Operation *op);
  MemoryOrder getOrder(mlir::Value value) const;

  /// Follows `value` back through the ops that the file lacks, such as
  /// observers.
  mlir::Value skipAbsent(mlir::Value value) const;

  /// Returns the channels in a block, or 0 if the runtime has no blocked order.
  int64_t getBlock() const { return block; }
  /// Whether the runtime can prepare the float weights of `layer` at load time.
  bool hasFixedWeights(mlir::Operation *layer) const;
  /// Whether `op` reaches the runtime as several ops, which it does not fuse.
  bool isSpelledOut(mlir::Operation *op) const;

private:
  OpLayout placeLayer(mlir::Operation *op);
  std::optional<OpLayout> placeInBlocks(mlir::Operation *op);
  std::optional<OpLayout> placeTranspose(mlir::Operation *op) const;
  bool gainsFromChannelsLast(mlir::Operation *op);

  /// Tells which readers a float convolution can still fuse into its kernel.
  enum class Room : uint8_t { None, Activation, SumAndActivation };
  Room getRoom(mlir::Value value) const;

  const Target &target;
  const SeenShapes &seen;
  int64_t block, opset;
  bool isSource, hasOverridableWeights;
  llvm::DenseMap<mlir::Value, MemoryOrder> orders;
  llvm::DenseMap<mlir::Value, Room> rooms;
  /// A transpose of one of these values can move on to a later transpose, which
  /// may cancel it.
  llvm::DenseSet<mlir::Value> leadToTransposes;
  /// Caches whether all readers of a value pass on or cancel a transpose.
  llvm::DenseMap<mlir::Value, bool> readersPassTransposes;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LAYOUTS_H
