//===- BlockUnits.h - The options of layers with packed blocks ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_BLOCKUNITS_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_BLOCKUNITS_H

#include "Planner/Estimates.h"

namespace quantopt {

/// Returns the precisions that give each table the bits of the layers, in place
/// of its usual 8. A rounding can be blamed only if it does some harm.
Expected<Precisions> narrowTables(const QuantizeState &state);

/// Returns a unit for each matrix that `start` has packed, with the nodes of
/// `state` that read it. Its other options go from the smallest to the largest,
/// and each has its exact bytes.
std::vector<Unit> listBlockUnits(const QuantizeState &state,
                                 const QuantizeState &start,
                                 const llvm::StringSet<> &overridden,
                                 const SeenShapes &seen, const Leeway &leeway);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_BLOCKUNITS_H
