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

/// The samples that calibration runs. They may be a stream of unknown size.
Expected<SampleSourcePtr> streamCalibrationSamples(QuantizeState &state);

/// The same, with their size known.
Expected<SampleSourcePtr> openCalibrationSamples(QuantizeState &state);

/// False if noise stands in for them.
Expected<bool> hasRealSamples(QuantizeState &state);
/// The few real samples that the statistics name for the check. Null unless
/// they are at hand.
SampleSourcePtr getWitnesses(const QuantizeState &state);

/// Reads as many calibration samples as fit into memory, with any text of the
/// model's own. They are in the order of their contents' hashes, so that no
/// result depends on the order in which they were given.
Expected<SampleSourcePtr> collectSamples(QuantizeState &state);

/// Those that are set aside come first among `all`.
struct SampleSplit {
  SampleSourcePtr all, toFit, setAside;

  /// Returns those that are not among `toFit`, without holding on to the rest.
  /// It is null if there are none.
  SampleSourcePtr copyUnfitted() const;
};

/// The split that `effort=high` fits weights to. The state keeps it.
Expected<SampleSplit> splitForFitting(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_SAMPLESETS_H
