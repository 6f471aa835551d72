//===- Fingerprint.h - A hash of graph and weights ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FINGERPRINT_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FINGERPRINT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace quantopt {

/// Hashes the graph and the weights, however the constants are named, ordered
/// or shared.
std::string computeFingerprint(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FINGERPRINT_H
