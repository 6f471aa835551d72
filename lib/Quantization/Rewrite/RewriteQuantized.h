//===- RewriteQuantized.h - The quantizing walk ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REWRITE_REWRITEQUANTIZED_H
#define QUANTOPT_LIB_QUANTIZATION_REWRITE_REWRITEQUANTIZED_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Carries out the plan, on a network without `net.observe` ops. It takes the
/// fitted weights from the state, and first runs `fitWeights` if there are
/// none.
Error rewriteQuantized(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REWRITE_REWRITEQUANTIZED_H
