//===- RuntimeSessions.h - Both models in a real runtime ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_VERDICT_RUNTIMESESSIONS_H
#define QUANTOPT_LIB_QUANTIZATION_VERDICT_RUNTIMESESSIONS_H

#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Quantization/RuntimeChoice.h"
#include <optional>

namespace quantopt {

/// Loads the file that the quantized network would be written as. The result is
/// unset if no such file can be written, which is for the writer to report.
Expected<std::optional<RuntimeSession>>
openQuantized(QuantizeState &state, const ChosenRuntime &chosen,
              bool isOptimized);

/// Loads the user's own file, if the runtime can read it and no key cuts the
/// network. Otherwise it loads our export of the float network.
Expected<RuntimeSession> openFloat(QuantizeState &state,
                                   const ChosenRuntime &chosen);

/// Whether the machine has the memory for both sessions, beside all that the
/// job holds.
bool hasRoomForSessions(QuantizeState &state);

/// Returns how many times as fast as `floats` the session `quantized` is.
/// Measuring takes a small share of the time that the job has taken.
Expected<double> measureSpeed(const QuantizeState &state,
                              const RuntimeSession &quantized,
                              const RuntimeSession &floats,
                              const Sample &sample);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_VERDICT_RUNTIMESESSIONS_H
