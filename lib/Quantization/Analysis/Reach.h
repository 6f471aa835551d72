//===- Reach.h - The nodes that samples get to ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_ANALYSIS_REACH_H
#define QUANTOPT_LIB_QUANTIZATION_ANALYSIS_REACH_H

#include "quantopt/Interpreter/Interpreter.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Returns the ops for which `stops` holds, and all ops that depend on them. A
/// top-level op and the nets that it holds are found together.
NodeSet findBehind(mlir::func::FuncOp network,
                   llvm::function_ref<bool(mlir::Operation *)> stops);

/// Returns the ops that have no evaluator, and all ops that depend on them.
NodeSet findUnrunnable(mlir::func::FuncOp network);

/// Returns the ops that calibration skips: the unrunnable ops, the opaque
/// composites that no statistic needs, and all ops that depend on either.
NodeSet findUncalibrated(const QuantizeState &state);

/// Creates an interpreter for `network` without its unrunnable ops.
Expected<std::unique_ptr<Interpreter>>
interpretRunnable(mlir::func::FuncOp network);

/// Returns the nodes that lack statistics because they depend on an opaque
/// composite or on an op of another dialect.
NodeSet findUnobserved(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_REACH_H
