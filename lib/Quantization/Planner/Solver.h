//===- Solver.h - The best mix by the estimates ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_SOLVER_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_SOLVER_H

#include "Planner/Estimates.h"

namespace quantopt {

/// Returns the mix whose noise, time and bytes have the least sum, if each is
/// multiplied by its `price`.
Mix solve(const Estimates &estimates, const Totals &price);

/// Returns the mix that `objective` should rate highest. It credits no mix with
/// a higher score than `ceiling`.
Mix chooseMix(const Estimates &estimates, const Objective &objective,
              double ceiling = HUGE_VAL);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_SOLVER_H
