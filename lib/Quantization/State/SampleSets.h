//===- SampleSets.h - The samples that each pass runs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_SAMPLESETS_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_SAMPLESETS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Returns the network as it is before the rewrite.
mlir::func::FuncOp getFloatNetwork(const QuantizeState &state);

/// Returns the samples that calibration runs. They may be a stream of unknown
/// size.
Expected<SampleSourcePtr> streamCalibrationSamples(QuantizeState &state);

/// Returns the samples that calibration runs, and counts them first.
Expected<SampleSourcePtr> openCalibrationSamples(QuantizeState &state);

/// Returns false if noise stands in for the calibration samples.
Expected<bool> hasRealSamples(QuantizeState &state);
/// Returns the few real samples that the statistics keep for the check, or null
/// if they are not at hand.
SampleSourcePtr getWitnesses(const QuantizeState &state);

/// Reads as many calibration samples as fit into memory, with any text of the
/// model's own. They are in the order of their contents' hashes, so that no
/// result depends on the order in which they were given.
Expected<SampleSourcePtr> collectSamples(QuantizeState &state);

/// Divides samples into those that weights are fitted to, and those that are
/// set aside to judge the fit, which come first in `all`. If none can be
/// spared, `setAside` is `all`.
struct SampleSplit {
  SampleSourcePtr all, toFit, setAside;

  /// Copies the samples that are not in `toFit`, so that the rest can be freed.
  /// Returns null if there are none.
  SampleSourcePtr copyUnfitted() const;
};

/// Returns the split that `effort=high` fits weights to. The state keeps it.
Expected<SampleSplit> splitForFitting(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_SAMPLESETS_H
