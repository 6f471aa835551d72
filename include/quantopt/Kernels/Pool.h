//===- Pool.h - Maxima and means over windows -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_POOL_H
#define QUANTOPT_KERNELS_POOL_H

#include "quantopt/Kernels/Window.h"
#include "quantopt/Support/Tensor.h"

namespace quantopt {

enum class PoolKind : uint8_t {
  Max,
  /// Divides by the number of input elements in the window.
  Average,
  /// Divides by the size of the window, including any padding in it.
  AverageWithPadding,
};

// All tensors are channels-last, and f32. A maximum may also be of u8 or i8.
void applyPool(PoolKind kind, const WindowTaps &taps, const Tensor &input,
               const Tensor &output);
void applyGlobalAveragePool(const Tensor &input, const Tensor &output);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_POOL_H
