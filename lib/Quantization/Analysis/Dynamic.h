//===- Dynamic.h - Where scales from each run would help ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_DYNAMIC_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_DYNAMIC_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Whether one scale for the input of `layer` would let a large row of a batch
/// ruin the others. It would if the batch is open, and no normalization bounds
/// each row.
bool mixesBatch(mlir::Operation *layer, const QuantizeState &state);

/// Whether `node` lacks `activations.dynamic`, and the planner may set it.
bool takesDynamic(mlir::Operation *node, const QuantizeState &state);

/// Whether the input of `node` holds tokens, whose peaks no samples foretell,
/// or has a range that differs much between samples.
bool mayGainByDynamic(mlir::Operation *node, const QuantizeState &state);

/// Returns the share of its input's rounding noise that `node` would keep with
/// dynamic scales.
double estimateDynamicNoise(mlir::Operation *node, const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_DYNAMIC_H
