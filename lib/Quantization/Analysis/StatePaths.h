//===- StatePaths.h - The path of a state through one step ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_STATEPATHS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_STATEPATHS_H

#include "quantopt/Interpreter/States.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Describes the paths from each state's input to its output. A rounding on
/// such a path is repeated in each step, so its errors add up over a stream.
struct StatePaths {
  /// Each port pairs an input that is a float state with the output that feeds
  /// it.
  SmallVector<std::pair<mlir::Value, mlir::Value>> ports;
  /// These nodes lie on the path of a state, or of a value that a loop carries
  /// for an open number of trips.
  llvm::DenseSet<mlir::Operation *> nodes;
  /// These layers on the paths reach the state only through a gate, so nothing
  /// amplifies the error of their weights.
  llvm::DenseSet<mlir::Operation *> gated;
};

/// Finds the states by their names, by `state.links`, and by their statistics.
SmallVector<StateLink> findStates(const QuantizeState &state);

StatePaths findStatePaths(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_STATEPATHS_H
