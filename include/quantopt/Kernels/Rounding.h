//===- Rounding.h - Rounding in a form that vectorises ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_ROUNDING_H
#define QUANTOPT_KERNELS_ROUNDING_H

namespace quantopt {

/// Adding this to a float of magnitude under 2^22 rounds it to nearest even,
/// and leaves the integer in the low bits.
inline constexpr float kRoundingShift = 3 << 22;

/// Rounds such a float to nearest even, in a form that vectorises without SSE4.
inline float roundSmall(float x) { return x + kRoundingShift - kRoundingShift; }

} // namespace quantopt

#endif // QUANTOPT_KERNELS_ROUNDING_H
