//===- RuntimeCheck.h - The check in a real runtime -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_VERDICT_RUNTIMECHECK_H
#define QUANTOPT_LIB_QUANTIZATION_VERDICT_RUNTIMECHECK_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Writes a checked network as a file, runs that in the runtime that
/// `check.runtime` selects, and reports and records the result. Fails if the
/// file does not work there, though the float model does.
Error checkInRuntime(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_VERDICT_RUNTIMECHECK_H
