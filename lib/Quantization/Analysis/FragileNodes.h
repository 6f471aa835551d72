//===- FragileNodes.h - The nodes that a rule keeps in float --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FRAGILENODES_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FRAGILENODES_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Finds the nodes that rounding would ruin, in ways that samples may never
/// show, with the reason for each. A target without floats has none.
llvm::DenseMap<mlir::Operation *, std::string>
findFragileNodes(const QuantizeState &state);

/// Whether `value` had elements, and they were zero in every sample.
bool isAlwaysZero(mlir::Value value, const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FRAGILENODES_H
