//===- Rules.h - Precision for what no sample shows -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_RULES_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_RULES_H

#include "Analysis/Obstacles.h"

namespace quantopt {

using RuledNodes = llvm::DenseMap<mlir::Operation *, Obstacle>;

/// Finds the nodes that must not round their tensors, though they could. Each
/// rule guards against a fault that the samples may never show. A target
/// without floats has no such nodes.
Expected<RuledNodes> findRuledNodes(const QuantizeState &state);

/// Returns the tensors for which an override sets a type or a range. Their own
/// configuration cannot tell, as the override may repeat the default.
Expected<llvm::DenseSet<mlir::Value>>
findChosenRanges(const QuantizeState &state);

/// Gives both ends of a state one scale on a target without floats, and leaves
/// room in the ranges that follow a slow state.
void fitGroupsToStates(QuantizeState &state);

/// On a target without floats, gives the nodes that carry a state 16 bits where
/// it has the kernels, unless an override has chosen their type.
Error widenStates(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_RULES_H
