//===- Describing.h - Ranges and parameters in words ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_DESCRIBING_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_DESCRIBING_H

#include "quantopt/Calibration/Range.h"
#include "quantopt/Support/QuantParams.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace quantopt {

/// Returns a text such as "[-1, 2.5]".
std::string formatRange(Range range);

/// Returns a text such as "12.5 dB", "exact" or "not finite".
std::string formatSqnr(double sqnr);
/// Returns a text such as "uint8 with scale 0.5 and zero point 3".
std::string formatParams(const QuantParams &params);

/// Returns the name that the op of `node` has in ONNX, such as "CumSum". An op
/// of another dialect keeps its own.
std::string getFamiliarName(mlir::Operation *node);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_DESCRIBING_H
