//===- Signal.h - Spectra and noise -----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_SIGNAL_H
#define QUANTOPT_KERNELS_SIGNAL_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Computes the Fourier transform of each row of a row-major f64 tensor `[...,
/// length, 2]`, in time `length * log(length)` for any length.
void applyFourier(const Tensor &input, bool isInverse, const Tensor &output);

/// Fills f32 `output` with numbers that are uniform in [0, 1), or standard
/// normal.
void fillWithNoise(uint64_t seed, bool isNormal, const Tensor &output);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_SIGNAL_H
