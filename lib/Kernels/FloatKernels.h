//===- FloatKernels.h - The ways to run a FloatLinear -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_KERNELS_FLOATKERNELS_H
#define QUANTOPT_LIB_KERNELS_FLOATKERNELS_H

#include "quantopt/Kernels/FloatLinear.h"

namespace quantopt {

/// Implements the members of `FloatLinear` that have the same names.
class FloatLinear::Impl {
public:
  virtual ~Impl() = default;
  /// `other` is of the same class, and for the same weights.
  virtual bool packsLike(const Impl &other) const { return true; }
  virtual size_t getPackedSize() const = 0;
  virtual size_t getScratchSize() const = 0;
  virtual Error pack(const float *weights, float *packed) const = 0;
  virtual Error run(const float *input, const float *packed, const float *bias,
                    float *output, float *scratch) const = 0;
};

using FloatKernel = std::shared_ptr<const FloatLinear::Impl>;

/// Returns null unless Winograd's F(4x4, 3x3) fits the convolution and is
/// faster.
FloatKernel tryWinograd(const ConvGeometry &geometry, Clamp clamp);

Expected<FloatKernel> createOneDnnTransposedConv(const ConvGeometry &geometry,
                                                 bool hasBias, Clamp clamp);

/// The kernel reads `rhs` unpacked.
Expected<FloatKernel> createOneDnnMatMul(ShapeRef lhs, ShapeRef rhs,
                                         ShapeRef result, bool transposeRhs,
                                         bool hasBias, Clamp clamp);

} // namespace quantopt

#endif // QUANTOPT_LIB_KERNELS_FLOATKERNELS_H
