//===- FitGain.h - Foretells what a fit will gain -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INCLUDE_QUANTOPT_CALIBRATION_FITGAIN_H
#define QUANTOPT_INCLUDE_QUANTOPT_CALIBRATION_FITGAIN_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Estimates the share of a rounding's error that is left once the rounder has
/// fitted a matmul to inputs like these f32 rows. It can keep the error out of
/// a few directions at next to no cost, so this is the share of the inputs that
/// lies outside those of a few others.
double estimateFitShare(const Tensor &inputs);

} // namespace quantopt

#endif // QUANTOPT_INCLUDE_QUANTOPT_CALIBRATION_FITGAIN_H
