//===- ErrorProducts.h - Rounding errors times gradients ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_ERRORPRODUCTS_H
#define QUANTOPT_KERNELS_ERRORPRODUCTS_H

#include "quantopt/Support/Tensor.h"

#include <vector>

namespace quantopt {

/// For each of the `slopes`, this multiplies `rounded - exact` by it, and adds
/// the products of each column to that row of `sums`. The columns are the axis
/// that is last in memory. All tensors are f32, with one shape and layout. An
/// error that is not finite counts as zero, as in an infinite mask.
void addErrorProducts(const Tensor &exact, const Tensor &rounded,
                      ArrayRef<Tensor> slopes,
                      std::vector<std::vector<float>> &sums);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_ERRORPRODUCTS_H
