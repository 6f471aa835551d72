//===- FewRows.h - The nodes that calibration has hardly seen -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FEWROWS_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FEWROWS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Finds the nodes whose statistics rest on no rows or on a handful, because
/// the data has sent the others elsewhere, with the reason for each. These are
/// branches and experts. A node that has seen all there was is never among
/// them, however few the samples are.
llvm::DenseMap<mlir::Operation *, StringRef>
findStarvedNodes(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_FEWROWS_H
