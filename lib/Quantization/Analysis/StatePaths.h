//===- StatePaths.h - The way of a state through one step -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_STATEPATHS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_STATEPATHS_H

#include "quantopt/Interpreter/States.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// A rounding on the way from a state's input to its output is made again in
/// each step, so the errors add up over a stream.
struct StatePaths {
  /// Each input that is a state of floats, and the value that feeds it.
  SmallVector<std::pair<mlir::Value, mlir::Value>> ports;
  /// The nodes on those ways, and on those of what a loop carries for an open
  /// number of trips.
  llvm::DenseSet<mlir::Operation *> nodes;
  /// The layers among them that reach the state only through a gate. Nothing
  /// amplifies the error of their weights.
  llvm::DenseSet<mlir::Operation *> gated;
};

/// Finds the states by their names, by `state.links`, and by their statistics.
SmallVector<StateLink> findStates(const QuantizeState &state);

StatePaths findStatePaths(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_STATEPATHS_H
