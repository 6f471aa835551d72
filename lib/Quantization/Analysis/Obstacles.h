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

/// Why `node` stays in float whatever its neighbours do. In a table, it needs
/// no kernel of its own.
std::optional<Obstacle> findObstacle(mlir::Operation *node,
                                     const QuantizeState &state,
                                     bool isInTable = false);

/// Why `target` cannot run a layer that the model has quantized itself; empty
/// if it can.
std::string findGivenConflict(mlir::Operation *node, const Target &target);

/// Why a layer without other obstacles cannot round its input at run time;
/// empty if it can.
StringRef findDynamicObstacle(mlir::Operation *node,
                              const QuantizeState &state);

/// The exception that `support` makes of `node`, at the width in `config`;
/// empty if it makes none.
StringRef findLackingVariant(const Target::OpSupport &support,
                             mlir::Operation *node, const NodeConfig &config);

/// Whether `target` has the types and the variant that `node` needs under
/// `config`. The types of weights count only if it `hasWeights`.
bool hasKernel(mlir::Operation *node, const NodeConfig &config,
               const Target &target, bool hasWeights);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_OBSTACLES_H
