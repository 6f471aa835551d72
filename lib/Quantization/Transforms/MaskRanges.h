//===- MaskRanges.h - Keeps masks from setting scales ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_MASKRANGES_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_MASKRANGES_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Ranges for the masks and the masked scores, which end where the softmax
/// gives zero anyway. Constant masks are clamped to theirs.
llvm::DenseMap<mlir::Value, Range> limitMasks(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_MASKRANGES_H
