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

/// The ops for which `stops` holds, those behind them, and those in the same
/// nested nets.
NodeSet findBehind(mlir::func::FuncOp network,
                   llvm::function_ref<bool(mlir::Operation *)> stops);

/// Those that have no evaluator, or are behind one that has none.
NodeSet findUnrunnable(mlir::func::FuncOp network);

/// Those, and the opaque composites that no statistic needs, with all behind
/// them.
NodeSet findUncalibrated(const QuantizeState &state);

/// Runs as much of `network` as can run.
Expected<std::unique_ptr<Interpreter>>
interpretRunnable(mlir::func::FuncOp network);

/// The nodes that lack statistics because they are behind an op that is not
/// ours.
NodeSet findUnobserved(const QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_ANALYSIS_REACH_H
