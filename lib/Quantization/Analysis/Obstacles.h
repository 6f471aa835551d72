//===- Obstacles.h - Why a node cannot be quantized -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_OBSTACLES_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_OBSTACLES_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

inline constexpr StringRef kUnreached = "no calibration sample reached it";

struct Obstacle {
  std::string reason;
  /// The node could be quantized, so `strict` lets it pass.
  bool isByChoice = false;
  /// A layer may still get quantized weights, and compute on floats.
  bool sparesWeights = false;
};

/// Returns why `node` stays in float whatever its neighbours do. A node in a
/// lookup table needs no kernel of its own.
std::optional<Obstacle> findObstacle(mlir::Operation *node,
                                     const QuantizeState &state,
                                     bool isInTable = false);

/// Returns why `target` cannot run a layer that the model has quantized itself,
/// or an empty string if it can.
std::string findGivenConflict(mlir::Operation *node, const Target &target);

/// Returns why a layer without other obstacles cannot round its input at run
/// time, or an empty string if it can.
StringRef findDynamicObstacle(mlir::Operation *node,
                              const QuantizeState &state);

/// Returns the variant of `node` that `support` excludes at the activation
/// width in `config`, or an empty string.
StringRef findLackingVariant(const Target::OpSupport &support,
                             mlir::Operation *node, const NodeConfig &config);

/// Whether `target` has the types and the variant that `node` needs under
/// `config`. The types of weights count only if `hasWeights` is set.
bool hasKernel(mlir::Operation *node, const NodeConfig &config,
               const Target &target, bool hasWeights);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_OBSTACLES_H
