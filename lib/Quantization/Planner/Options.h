//===- Options.h - The precisions that a node may get ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_OPTIONS_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_OPTIONS_H

#include "Planner/Objective.h"
#include "State/Precision.h"

namespace quantopt {

/// One way to run a node.
struct Option {
  /// The precision is null for the configured option.
  net::PrecisionAttr precision;
  net::PlacementKind kind = net::PlacementKind::Float;
  /// This is 32 for float weights, and 0 if there are no constant ones.
  unsigned weightBits = 0;
  /// Whether the node reads and writes tensors as the configured integers. Two
  /// neighbours that differ in this need a cast between them.
  bool isNarrow = false;

  /// The option adds these totals by itself. Their noise is the sum of
  /// `weightNoise` and `inputNoise`.
  Totals own;
  double weightNoise = 0, inputNoise = 0;
  /// The option keeps this share of the noise that its tensors would have if
  /// they were narrow. The share becomes 0 once `inputNoise` is measured.
  double inputShare = 0;
  /// Blocks keep this share of the noise that is usual for `weightBits`.
  double weightShare = 1;

  bool usesIntegers() const {
    return kind == net::PlacementKind::Quantized ||
           kind == net::PlacementKind::Dynamic;
  }
};

/// Returns the constant weights of `node`, or its table.
SmallVector<mlir::Value, 2> getConstantWeights(mlir::Operation *node);

/// Returns how `twin`, a node of a quantized network, runs. `roundsTensors`
/// tells whether any rounding of a tensor is there for its sake.
Option describeTwin(mlir::Operation *twin, bool roundsTensors);

/// Returns the other ways that the target has, and that `leeway` permits, for a
/// `node` of the float network that now runs as `start`.
SmallVector<Option> listOptions(mlir::Operation *node, const Option &start,
                                const Leeway &leeway,
                                const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_OPTIONS_H
