//===- Plan.h - The plan, as the passes use it ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLAN_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLAN_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

// All these functions need a network without `net.observe` ops.

/// Fills the state's table chains from the placements.
Error indexTables(QuantizeState &state);
/// Fills the state's table chains, and its scale groups from
/// `net.scale_groups`.
Error indexPlan(QuantizeState &state);

/// Writes the state's scale groups to `net.scale_groups`.
Error storeScaleGroups(QuantizeState &state);
Error storeSharedTable(const TableChain &chain, const LookupTable &table);

/// A person may have edited the plan, so this fails on any part of it that the
/// rewrite could not carry out on the target.
Error checkPlan(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLAN_H
