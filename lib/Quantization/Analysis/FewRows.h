//===- FewRows.h - The nodes that calibration has hardly seen -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FEWROWS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FEWROWS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Finds the nodes in branches and experts whose statistics rest on few rows or
/// none, because the data sent most rows elsewhere, with the reason for each. A
/// node that has seen every row is never found, however few the samples are.
llvm::DenseMap<mlir::Operation *, StringRef>
findStarvedNodes(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FEWROWS_H
