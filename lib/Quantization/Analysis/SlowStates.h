//===- SlowStates.h - The states that samples leave unsettled -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SLOWSTATES_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SLOWSTATES_H

#include "Analysis/StatePaths.h"

namespace quantopt {

/// The range of an unsettled tensor is this many times that of the samples.
inline constexpr float kUnsettledRoom = 2;

/// Finds the states that change slowly, and the tensors that grow with them.
/// Calibration sees only a few independent values of such a state, so a longer
/// stream exceeds its range. Tensors with their own calibration keys are left
/// out.
llvm::DenseSet<mlir::Value> findUnsettledValues(const StatePaths &paths,
                                                const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SLOWSTATES_H
