//===- Pipeline.h - The passes of --quantize --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PIPELINE_PIPELINE_H
#define QUANTOPT_LIB_QUANTIZATION_PIPELINE_PIPELINE_H

#include "Search/Trial.h"

namespace mlir {
class OpPassManager;
class Pass;
} // namespace mlir

namespace quantopt {

void addQuantizePasses(mlir::OpPassManager &passes);
/// Whether `pass` is the first that `addQuantizePasses` has added.
bool startsWholePipeline(mlir::Pass &pass);
/// Whether `pass` is one of the last three, which always run together.
bool endsQuantized(mlir::Pass &pass);
SmallVector<StringRef> listPasses();

/// These flags are other names of `--choose-precision`.
inline constexpr StringRef kPlannerNames[] = {"repair-layers", "widen-layers",
                                              "choose-regions"};

// These functions run the passes that have not run yet, in a pass manager of
// their own.

Error runAllPasses(QuantizeState &state);
/// Stops after the pass `last`, and leaves all that a later pass needs in the
/// module.
Error runPassesUpTo(QuantizeState &state, StringRef last);
/// Stops before the weights are fitted, and leaves the plan indexed and the
/// network without `net.observe` ops.
Error completePlan(QuantizeState &copy);

/// Takes a copy, on which the searches have run, through the later passes.
Error quantizeTrial(QuantizeState &copy);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PIPELINE_PIPELINE_H
