//===- Scan.h - Loops that gather statistics ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_SCAN_H
#define QUANTOPT_KERNELS_SCAN_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// The extremes and moments of each channel of some values.
struct ChannelSummary {
  explicit ChannelSummary(size_t channels);

  std::vector<float> min, max, sum, sumOfSquares;
};

/// Summarises `values[split.outer][split.extent][split.inner]` by its middle
/// axis. A NaN or infinity makes its channel's `sumOfSquares` non-finite.
ChannelSummary summarizeChannels(const float *values, AxisSplit split);

/// Returns the dot product of two arrays of one size.
float sumProducts(llvm::ArrayRef<float> lhs, llvm::ArrayRef<float> rhs);

/// Cuts each row of `matrix` into blocks, and returns the largest product of
/// each block with the `factors` of its columns. No number may be negative.
std::vector<float> findLargestProducts(llvm::ArrayRef<float> matrix,
                                       llvm::ArrayRef<float> factors,
                                       size_t blockSize);

/// Lists the positions in `values[rows][width]` that lie outside their
/// column's bounds, in no order, and returns their number.
size_t findOutliers(const float *values, size_t rows, size_t width,
                    const float *lows, const float *highs, uint32_t *positions);

/// `findOutliers` and `packNonZero` may write this many elements past the end
/// of their results.
inline constexpr size_t kPackSlack = 64;

/// Copies the bits of the values that are not zero, and returns their number.
size_t packNonZero(const float *values, size_t count, uint32_t *bits);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_SCAN_H
