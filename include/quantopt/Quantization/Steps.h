//===- Steps.h - The work of the passes -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_STEPS_H
#define QUANTOPT_QUANTIZATION_STEPS_H

#include "quantopt/Calibration/StatisticsFile.h"
#include "quantopt/Quantization/QuantizeState.h"

// Each function takes a loaded state, and leaves it ready for the next step.

namespace quantopt {

/// Runs `--configure` with `options`.
mlir::LogicalResult configure(QuantizeState &state, ArrayRef<Setting> options);

/// Runs `--calibrate` on a configured network. If `samples` is given, it takes
/// the place of the samples that the configuration names.
mlir::LogicalResult calibrate(QuantizeState &state,
                              SampleSourcePtr samples = nullptr);

/// Calls `calibrate`, unless only weights are quantized and neither the caller
/// nor the configuration gives samples.
mlir::LogicalResult calibrateIfNeeded(QuantizeState &state,
                                      const SampleProvider &samples);

/// Switches a configured network to the target's best scheme that needs no
/// samples, if the configuration names no samples and leaves the scheme of
/// activations open.
mlir::LogicalResult chooseSampleFreeScheme(QuantizeState &state);

/// Returns the statistics of a calibrated network. They can be merged with
/// statistics from other samples.
StatisticsFile exportStatistics(QuantizeState &state);

/// Calibrates from `file` in place of samples. Fails if the statistics belong
/// to another network.
mlir::LogicalResult importStatistics(QuantizeState &state, StatisticsFile file);

/// Returns the names of the passes that `--quantize` runs, in order.
SmallVector<StringRef> getQuantizePassNames();

/// Runs the pass named `pass`, such as "choose-scales", after any earlier
/// passes of `--quantize` that have not run.
mlir::LogicalResult quantizeUpTo(QuantizeState &state, StringRef pass);

/// Runs `--quantize`.
mlir::LogicalResult quantize(QuantizeState &state);

/// Runs `--lower-to-integer` with `options`.
mlir::LogicalResult lowerToInteger(QuantizeState &state,
                                   ArrayRef<Setting> options = {});

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_STEPS_H
