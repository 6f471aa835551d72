//===- Pipeline.h - The passes of --quantize, in order --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PIPELINE_PIPELINE_H
#define QUANTOPT_LIB_QUANTIZATION_PIPELINE_PIPELINE_H

#include "Search/Trial.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

SmallVector<StringRef> listSteps();

/// Runs the passes that have not run, up to and with the one named `last`. The
/// plan stays in `state`, and the network is left without `net.observe` ops.
Error runSteps(QuantizeState &state, StringRef last);

/// The same, but it leaves all that a later pass needs in the module.
Error advanceTo(QuantizeState &state, StringRef last);

/// Quantizes a copy of `origin`, on which the searches have run, in another
/// way.
Expected<std::unique_ptr<Trial>> tryOut(QuantizeState &origin,
                                        const QuantConfig &config);

/// The last that only plans, and the one that leaves the quantized form.
inline constexpr StringRef kLastPlanningStep = "share-tables";
inline constexpr StringRef kLastStep = "rewrite-quantized";

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PIPELINE_PIPELINE_H
