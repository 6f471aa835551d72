//===- Reduce.h - Reductions along axes -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_REDUCE_H
#define QUANTOPT_KERNELS_REDUCE_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

enum class Reduction : uint8_t { Sum, Mean, Min, Max, Prod };

/// Reduces the f32, f64, i8, i32 or i64 `input` along each axis where `output`,
/// which has its rank, has extent 1. It computes in f64, unless the input is
/// i64. The tensors may have any layouts.
void applyReduce(Reduction kind, const Tensor &input, const Tensor &output);

/// Computes softmax or its logarithm along `axis`, on f32 tensors of one
/// layout.
void applySoftmax(const Tensor &input, size_t axis, bool takeLog,
                  const Tensor &output);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_REDUCE_H
