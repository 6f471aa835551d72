//===- LowerToInteger.h - The lowering pass -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_INTEGER_LOWERTOINTEGER_H
#define QUANTOPT_LIB_QUANTIZATION_INTEGER_LOWERTOINTEGER_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Runs `--lower-to-integer`, and emits any diagnostics.
mlir::LogicalResult lowerNetwork(QuantizeState &state,
                                 ArrayRef<Setting> options);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_INTEGER_LOWERTOINTEGER_H
