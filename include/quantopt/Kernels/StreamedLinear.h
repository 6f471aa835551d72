//===- StreamedLinear.h - Products with weights that stay small -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_STREAMEDLINEAR_H
#define QUANTOPT_KERNELS_STREAMEDLINEAR_H

#include "quantopt/Kernels/Elementwise.h"

namespace quantopt {

/// Writes some rows of a matrix into an f32 tensor, from the row `first` on.
using RowReader = std::function<void(int64_t first, const Tensor &rows)>;

/// Multiplies the last axis of `input` by a matrix that has a row for each
/// entry of the last axis of `result`. Only a few rows are floats at a time, so
/// the weights of a large model stay as small as they are stored. `bias` may be
/// null.
void multiplyStreamed(const Tensor &input, const RowReader &readRows,
                      const float *bias, Clamp clamp, const Tensor &result);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_STREAMEDLINEAR_H
