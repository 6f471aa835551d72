//===- WeightRefiner.h - Improves on rounding to nearest --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTREFINER_H
#define QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTREFINER_H

#include "Weights/Weights.h"
#include "quantopt/Calibration/WeightRounding.h"

namespace quantopt {

/// Applies the algorithms of `WeightRounding.h` to one weighted op.
class WeightRefiner {
public:
  /// `op` has a filter layout and constant weights.
  WeightRefiner(net::WeightedOpInterface op, const WeightContext &context,
                const QuantizeState &state, const QuantParams &params);

  void refineScales(QuantParams &params) const;

  /// Sets `stored` and `biasShifts`.
  void round(QuantizedWeights &weights) const;

private:
  std::vector<float> toRows(const Tensor &tensor) const;
  Tensor toStored(ArrayRef<float> steps, const QuantParams &params) const;
  std::vector<float> getPeaks() const;
  bool mayShiftBias() const;
  std::vector<LayerInputs> observe(int64_t firstGroup, int64_t numGroups) const;

  /// An interface is a handle, but its methods are not const.
  mutable net::WeightedOpInterface op;
  const WeightContext &context;
  const QuantizeState &state;
  const NodeConfig &config;
  net::FilterLayout filters;
  WeightMatrix matrix;
  /// Of the input; empty if they are not known.
  ArrayRef<ChannelStatistics> channels;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_WEIGHTS_WEIGHTREFINER_H
