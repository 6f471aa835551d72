//===- Steps.h - The work of the passes -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_STEPS_H
#define QUANTOPT_QUANTIZATION_STEPS_H

#include "quantopt/Calibration/StatisticsFile.h"
#include "quantopt/Quantization/QuantizeState.h"

// Each takes a loaded state, and leaves it ready for the next.

namespace quantopt {

/// `--configure`, with its options.
mlir::LogicalResult configure(QuantizeState &state, ArrayRef<Setting> options);

/// `--calibrate`, on a configured network. If `samples` is given, it takes the
/// place of those that the configuration names.
mlir::LogicalResult calibrate(QuantizeState &state,
                              SampleSourcePtr samples = nullptr);

/// The same, but without `samples` it does nothing if only weights are
/// quantized, and the configuration names no samples either.
mlir::LogicalResult calibrateIfNeeded(QuantizeState &state,
                                      const SampleProvider &samples);

/// If the configuration of a configured network names no samples and leaves the
/// scheme of activations open, turns to the target's best that needs none.
mlir::LogicalResult chooseSampleFreeScheme(QuantizeState &state);

/// The statistics of a calibrated network, which merge with those that other
/// samples gave.
StatisticsFile exportStatistics(QuantizeState &state);

/// Takes the place of `calibrate`. Fails if they are of another network.
mlir::LogicalResult importStatistics(QuantizeState &state, StatisticsFile file);

/// The passes that `--quantize` runs, in order.
SmallVector<StringRef> getQuantizePassNames();

/// The pass named `pass`, such as "choose-scales", and before it those passes
/// of `--quantize` that have not run.
mlir::LogicalResult quantizeUpTo(QuantizeState &state, StringRef pass);

/// `--quantize`.
mlir::LogicalResult quantize(QuantizeState &state);

/// `--lower-to-integer`, with its options.
mlir::LogicalResult lowerToInteger(QuantizeState &state,
                                   ArrayRef<Setting> options = {});

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_STEPS_H
