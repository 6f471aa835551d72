//===- PlaceNodes.h - Placements in words ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLACENODES_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLACENODES_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// How `node` will run and why, as "in float: the configuration says so".
std::string explainPlacement(mlir::Operation *node, const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_PLACENODES_H
