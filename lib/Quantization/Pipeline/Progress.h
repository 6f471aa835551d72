//===- Progress.h - Around the passes of --quantize -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PIPELINE_PROGRESS_H
#define QUANTOPT_LIB_QUANTIZATION_PIPELINE_PROGRESS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Prepares a module for the first of a series of passes: it checks the samples
/// or the plan so far, and takes the `net.observe` ops out.
Error openSeries(QuantizeState &state, bool needsWitnesses);

/// Ends a series before the rewrite, and writes into the module all that
/// another process needs to go on.
void suspendSeries(QuantizeState &state);

/// Ends a series after the rewrite, and records the new stage.
void finishSeries(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PIPELINE_PROGRESS_H
