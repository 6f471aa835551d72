//===- Thinning.h - The few values that stand for a tensor ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_CALIBRATION_THINNING_H
#define QUANTOPT_LIB_CALIBRATION_THINNING_H

#include "quantopt/Kernels/Scan.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace quantopt {

/// A part of a tensor, thinned out for histograms. A *pixel* is one value of
/// each channel.
struct ThinnedValues {
  /// All values of the tails, and the channel of each.
  std::vector<float> outliers;
  std::vector<uint32_t> channels;
  /// Every `step`th pixel, with zeros in place of its outliers.
  std::vector<float> pixels;
  uint32_t step = 1;
  /// Whether the whole tensor has a negative value.
  bool hasNegatives = false;
};

/// Hands the finite `values` to `count` in parts, one at a time and in no
/// order. Which values are picked depends only on the values.
void thinOut(const float *values, AxisSplit split,
             const ChannelSummary &summary,
             llvm::function_ref<void(const ThinnedValues &)> count);

} // namespace quantopt

#endif // QUANTOPT_LIB_CALIBRATION_THINNING_H
