//===- Threads.h - How much a pass does at once ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_THREADS_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_THREADS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Returns how many samples to run at once, where 0 means one for each core.
unsigned getNumThreads(const QuantizeState &state);

/// Returns how many layers to work on at once. Large layers get fewer threads,
/// since each thread holds a few copies of its layer's weights.
unsigned getNumWeightThreads(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_THREADS_H
