//===- Work.h - What a runtime on a CPU does for each op ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_WORK_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_WORK_H

#include "Analysis/Costs.h"
#include "Targets/WorkKinds.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"
#include <array>

namespace quantopt {

struct Target;

class QuantizeState;

/// Float convolutions work on blocks of channels, and integer ones with the
/// channels last. The ops between keep that order where they can.
enum class MemoryOrder : uint8_t { Plain, Blocked, ChannelsLast };

/// Holds an amount for each `WorkKind`.
struct Work {
  std::array<double, std::size(kWorkNames)> amounts{};
  /// If this is the work of one op, its result has this order.
  MemoryOrder order = MemoryOrder::Plain;

  void add(WorkKind kind, double amount) {
    amounts[static_cast<size_t>(kind)] += amount;
  }
  /// Notes a buffer of `bytes` that a kernel passes over, which is slower if it
  /// overflows the caches.
  void addFarBytes(double bytes, double passes = 1);
  Work &operator+=(const Work &more);
};

/// Tells in which form the work of a network is counted.
enum class Spelling : uint8_t {
  /// The network counts as we export it.
  Ours,
  /// The network counts as it was before the clean-up and the equalization.
  Source,
};

/// Returns the work of the ops that one run executes, in topological order.
/// Each op pays for the changes of layout that it needs, and the last op pays
/// for the call.
llvm::MapVector<mlir::Operation *, Work> countWork(const QuantizeState &state,
                                                   mlir::func::FuncOp network,
                                                   const SeenShapes &seen,
                                                   Spelling spelling);

/// Whether a runtime on a CPU has an integer kernel for `layer`, whose input is
/// quantized. Otherwise it dequantizes the operands, and computes in float.
bool hasIntegerKernel(mlir::Operation *layer, const Target &target);

/// Whether `op` reads a convolution that computes in float, or an activation
/// function of one.
bool followsFloatConv(mlir::Operation *op);

/// Returns the work of the float `layer` if it rounded its input in each run:
/// with one scale, or with one for each block of a row if `blockSize` is set.
Work countDynamicLayer(mlir::Operation *layer, int64_t blockSize,
                       const SeenShapes &seen);

/// Returns the work of turning `weights` back into floats in each run.
Work countDecoding(mlir::Value weights, const SeenShapes &seen);

/// Returns the work of one cast of `value`, to integers or from them.
Work countCast(mlir::Value value, const SeenShapes &seen);

/// Returns the work of a change between integers and floats, on the way to a
/// convolution or from one.
Work countCrossing(mlir::Value value, const SeenShapes &seen);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_WORK_H
