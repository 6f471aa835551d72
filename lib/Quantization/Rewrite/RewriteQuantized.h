//===- RewriteQuantized.h - The quantizing walk ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REWRITE_REWRITEQUANTIZED_H
#define QUANTOPT_LIB_QUANTIZATION_REWRITE_REWRITEQUANTIZED_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Carries out the plan, on a network without `net.observe` ops. If the module
/// has `net.fit_weights`, it rounds each layer against its inputs on samples.
Error rewriteQuantized(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REWRITE_REWRITEQUANTIZED_H
