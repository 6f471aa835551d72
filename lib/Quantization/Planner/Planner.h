//===- Planner.h - Choosing the precision of each layer -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_PLANNER_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_PLANNER_H

#include "Planner/Verifier.h"

namespace quantopt {

/// This is the work of `--choose-precision`, which Passes.td describes.
Error choosePrecision(Search &search);

/// Tells the user how `chosen` differs from the configured `start`, and why.
void announcePlan(const Verifier &verifier, const Attempt &start,
                  const Attempt &chosen, const QuantizeState &state);

/// Returns the time of each attempt in the target's runtime, in nanoseconds.
/// The result is empty if the runtime cannot run them.
Expected<std::vector<double>> timeOnHost(ArrayRef<Attempt *> attempts,
                                         Verifier &verifier,
                                         QuantizeState &state);

/// Whether `cpu=host` is set, and the target's runtime is installed.
Expected<bool> canTimeOnHost(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_PLANNER_H
