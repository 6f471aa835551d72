//===- LiveRanges.h - The values that readers tell apart ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LIVERANGES_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LIVERANGES_H

#include "mlir/IR/Value.h"
#include "quantopt/Calibration/Range.h"

namespace quantopt {

/// Returns the part of `range` outside of which every reader of `value` is
/// flat. Unless `isExact` is set, the part has a margin for a rounded zero
/// point.
Range findLiveRange(mlir::Value value, Range range, int64_t bits,
                    bool isExact = false);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LIVERANGES_H
