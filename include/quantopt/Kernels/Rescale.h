//===- Rescale.h - Integer scaling and table lookup -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_RESCALE_H
#define QUANTOPT_KERNELS_RESCALE_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// The ratio `multiplier / 2^shift`.
struct FixedPoint {
  static constexpr int kMinShift = 2;
  static constexpr int kMaxShift = 62;

  int32_t multiplier = 1;
  int shift = 0;

  /// Returns the nearest ratio whose multiplier fits a signed integer of
  /// `bits`.
  static FixedPoint approximate(double ratio, unsigned bits);

  /// Computes TOSA's `apply_scale`, which rounds ties upwards. Rounding twice
  /// first rounds to a shift of 31, with ties away from zero.
  int64_t apply(int64_t value, bool roundsTwice) const {
    int64_t half = int64_t(1) << (shift - 1);
    if (roundsTwice && shift > 31)
      half += value >= 0 ? 1 << 30 : -(1 << 30);
    // The sum wraps only for operands that `net.rescale` rules out.
    return static_cast<int64_t>(static_cast<uint64_t>(value) * multiplier +
                                half) >>
           shift;
  }

  bool operator==(const FixedPoint &) const = default;
};

struct RescaleParams {
  /// There is one ratio for the tensor, or one for each index of `axis`.
  std::vector<FixedPoint> ratios;
  std::optional<size_t> axis;
  bool roundsTwice = false;
  int64_t inputZeroPoint = 0;
  int64_t outputZeroPoint = 0;
  /// The result is clamped to these bounds.
  int64_t min = 0;
  int64_t max = 0;
};

/// Both tensors hold integers, in one layout. The output has at most 32 bits.
void applyRescale(const Tensor &input, const RescaleParams &params,
                  const Tensor &output);

inline constexpr int64_t kTableSize8 = 256;
inline constexpr int64_t kTableSize16 = 513;
/// This many low bits of a 16-bit index interpolate between two entries.
inline constexpr int kTableFractionBits = 7;

/// Interpolates at `index`, which counts from the lowest 16-bit value. The
/// result keeps its `kTableFractionBits`.
inline int32_t interpolateTable(const int32_t *entries, int32_t index) {
  constexpr int32_t kUnit = 1 << kTableFractionBits;
  const int32_t *pair = entries + index / kUnit;
  return pair[0] * kUnit + (pair[1] - pair[0]) * (index % kUnit);
}

/// Drops the fraction of `interpolateTable`, with ties upwards.
inline int32_t roundInterpolated(int32_t value) {
  return (value + (1 << (kTableFractionBits - 1))) >> kTableFractionBits;
}

/// Looks up the 8-bit or 16-bit `input`. An i32 `output` keeps the fraction.
void applyTable(const Tensor &input, ArrayRef<int32_t> entries,
                const Tensor &output);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_RESCALE_H
