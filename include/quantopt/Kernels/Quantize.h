//===- Quantize.h - Between floats and integers ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_QUANTIZE_H
#define QUANTOPT_KERNELS_QUANTIZE_H

#include "quantopt/Support/QuantParams.h"

namespace quantopt {

/// Applies `QuantParams::quantize` to each element of the f32 tensor `real`.
/// `stored` has its shape and layout, and the storage type of `params`.
void quantizeInto(const Tensor &real, const QuantParams &params,
                  const Tensor &stored);

/// Reverses `quantizeInto`. `stored` may have any integer type.
void dequantizeInto(const Tensor &stored, const QuantParams &params,
                    const Tensor &real);

Tensor quantize(const Tensor &real, const QuantParams &params);
Tensor dequantize(const Tensor &stored, const QuantParams &params);

/// Returns the uint8 whose range covers `real` and zero, as ONNX's
/// DynamicQuantizeLinear does. The scale is NaN if an element is.
QuantParams findDynamicParams(const Tensor &real);
/// Rounds with `findDynamicParams`, and writes the dequantized floats.
void roundDynamically(const Tensor &real, const Tensor &rounded);

/// Converts floats of any width to f32, and uses vector instructions for f16.
void widenInto(const Tensor &stored, const Tensor &real);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_QUANTIZE_H
