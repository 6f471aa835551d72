//===- Times.h - The time of each option ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_TIMES_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_TIMES_H

#include "Planner/Estimates.h"

namespace quantopt {

/// Gives each option of `units` its time, and returns the links that take time.
/// `start` is the quantized network in which each unit has its first option.
std::vector<Link> estimateTimes(std::vector<Unit> &units,
                                const QuantizeState &state,
                                const QuantizeState &start,
                                const SeenShapes &seen, const Leeway &leeway);

/// Returns the time of the whole network of `state`, in nanoseconds.
double estimateTime(const QuantizeState &state, const SeenShapes &seen);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_TIMES_H
