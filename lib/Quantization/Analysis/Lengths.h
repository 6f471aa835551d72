//===- Lengths.h - The ranges that depend on an open length ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LENGTHS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LENGTHS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Finds the nodes that would round a tensor whose range changes with an open
/// extent of the inputs, with the reason for each.
llvm::DenseMap<mlir::Operation *, StringRef>
findLengthBoundNodes(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_LENGTHS_H
