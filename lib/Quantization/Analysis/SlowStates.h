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

/// A state that changes slowly takes only a few independent values during
/// calibration, so a longer stream goes past them. This finds such states, and
/// the tensors that grow with them, unless a method for their range is set.
llvm::DenseSet<mlir::Value> findUnsettledValues(const StatePaths &paths,
                                                const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_SLOWSTATES_H
