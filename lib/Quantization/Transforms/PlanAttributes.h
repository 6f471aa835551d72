//===- PlanAttributes.h - Keeps the plan in the module --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLANATTRIBUTES_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLANATTRIBUTES_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

// Both need a network without `net.observe` ops. docs/Formats.md describes the
// attributes.

/// Writes the placements, the scale groups and the shared tables.
Error writePlan(QuantizeState &state);

/// Moves them from the module into `state`. A person may have edited them, so
/// it fails on any that the rewrite could not carry out.
Error takePlan(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLANATTRIBUTES_H
