//===- Normalize.h - Layer normalization ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_NORMALIZE_H
#define QUANTOPT_KERNELS_NORMALIZE_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Computes `(x - mean) / sqrt(variance + epsilon)` for each run of `length`
/// floats. Without `centers`, the mean counts as zero.
void normalizeRows(const Tensor &input, int64_t length, float epsilon,
                   bool centers, const Tensor &output);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_NORMALIZE_H
