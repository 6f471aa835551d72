//===- Execution.h - Runs nodes while they are quantized --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REWRITE_EXECUTION_H
#define QUANTOPT_LIB_QUANTIZATION_REWRITE_EXECUTION_H

#include "Analysis/ReadersView.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Holds the stored elements of one value for each sample. A constant's batch
/// is null.
using Batch = std::shared_ptr<const std::vector<Tensor>>;

/// Runs one node at a time on the calibration samples, in its float form and as
/// it has been rewritten. The walk carries the results along its edges, and so
/// holds only the results that some node still needs.
class WalkExecutor {
public:
  /// Stores a copy of the float network as the state's reference, and loads as
  /// many samples as `memory_budget` has room for.
  static Expected<std::unique_ptr<WalkExecutor>>
  create(QuantizeState &state, SampleSourcePtr samples);

  bool canRun(mlir::Operation *node) const {
    return !unrunnable.contains(node);
  }
  /// Returns the float form of `node`, which the rewrite leaves as it is.
  mlir::Operation *getTwin(mlir::Operation *node) const {
    return twins.lookup(node);
  }
  /// Hands over the samples of each input.
  SmallVector<Batch> takeInputs() { return std::move(inputs); }

  /// Runs the float form of `node` on `operands`.
  Expected<SmallVector<Batch>> runFloat(mlir::Operation *node,
                                        ArrayRef<Batch> operands);

  /// Computes `values` from the `known` ones, through the casts and nodes
  /// between them.
  Expected<SmallVector<Batch>>
  run(mlir::ValueRange values, ArrayRef<std::pair<mlir::Value, Batch>> known);

  /// Dequantizes `batch` if `type`, the type of its value, is quantized.
  Batch toReal(const Batch &batch, mlir::Type type) const;

private:
  mlir::IRMapping twins;
  NodeSet unrunnable;
  SmallVector<Batch> inputs;
  size_t numSamples = 0;
  unsigned threads = 0;
};

/// Returns the SQNR that `readers` see over all samples, in dB.
double measureSqnr(const Batch &actual, const Batch &reference,
                   const ReadersView &readers);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REWRITE_EXECUTION_H
