//===- IntegerLinear.h - Exact integer convolution ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_INTEGERLINEAR_H
#define QUANTOPT_KERNELS_INTEGERLINEAR_H

#include "quantopt/Kernels/Window.h"
#include "quantopt/Support/QuantParams.h"

namespace quantopt {

/// Packed integer weights that convolve or multiply without rounding or
/// saturation. A matrix product is a convolution with no spatial axes. An
/// instance is immutable, and suits any batch and spatial sizes of the input.
class IntegerLinear {
public:
  /// Returns the type of `run`'s sums: i32 where even the worst case fits, else
  /// i64. `depth` counts the products in one sum.
  static ElementType getSumType(const QuantParams &input,
                                const QuantParams &weights, int64_t depth,
                                int64_t maxBias);

  /// `weights` are row-major, in the order that `geometry` states. `bias` is
  /// empty or has one value for each output channel. `weightParams` are per
  /// tensor or per output channel.
  static std::shared_ptr<const IntegerLinear>
  create(const ConvGeometry &geometry, const Tensor &weights,
         const QuantParams &weightParams, ArrayRef<int32_t> bias,
         ElementType sumType);
  /// Returns a kernel that may be faster. It takes only inputs of the type of
  /// `inputParams`, with a zero point that this type can hold if theirs is one.
  static std::shared_ptr<const IntegerLinear>
  create(const ConvGeometry &geometry, const Tensor &weights,
         const QuantParams &weightParams, ArrayRef<int32_t> bias,
         ElementType sumType, const QuantParams &inputParams);

  virtual ~IntegerLinear() = default;

  /// Computes bias + sum((input - zeroPoint) * (weight - its zero point)).
  /// `input` and `sums` hold whole images, with the channels last.
  virtual void run(const ConvGeometry &geometry, const Tensor &input,
                   int32_t zeroPoint, const Tensor &sums) const = 0;
};

} // namespace quantopt

#endif // QUANTOPT_KERNELS_INTEGERLINEAR_H
