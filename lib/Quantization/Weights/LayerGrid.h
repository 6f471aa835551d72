//===- LayerGrid.h - The uniform grid of one layer ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_WEIGHTS_LAYERGRID_H
#define QUANTOPT_LIB_QUANTIZATION_WEIGHTS_LAYERGRID_H

#include "Weights/Weights.h"
#include "quantopt/Calibration/Rounder.h"
#include "quantopt/Calibration/UniformGrid.h"

namespace quantopt {

/// Gives a `UniformGrid` and the rounder what is known of one weighted op: the
/// limits of its kernel, the statistics of its input, and what its filters see.
class LayerGrid {
public:
  /// `op` has a filter layout and constant weights, which `params` cover.
  LayerGrid(net::WeightedOpInterface op, const WeightContext &context,
            const QuantizeState &state, const QuantParams &params);

  /// Returns better parameters than those that only cover the weights.
  QuantParams chooseParams();

  /// Rounds with `weights.params`, and sets the other fields of `weights`.
  void round(QuantizedWeights &weights);

private:
  std::vector<float> getPeaks() const;
  bool mayShiftBias() const;
  std::vector<LayerInputs> observe(int64_t firstGroup, int64_t numGroups) const;

  /// An interface is a handle, but its methods are not const.
  mutable net::WeightedOpInterface op;
  const WeightContext &context;
  const QuantizeState &state;
  const NodeConfig &config;
  net::FilterLayout filters;
  UniformGrid grid;
  /// Each input channel has an entry, unless the statistics are unknown.
  ArrayRef<ChannelStatistics> channels;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_WEIGHTS_LAYERGRID_H
