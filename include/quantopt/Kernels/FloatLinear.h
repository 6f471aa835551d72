//===- FloatLinear.h - Float convolution and matmul -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_FLOATLINEAR_H
#define QUANTOPT_KERNELS_FLOATLINEAR_H

#include "quantopt/Kernels/Elementwise.h"
#include "quantopt/Kernels/Window.h"

namespace quantopt {

/// A prepared f32 convolution or matrix product, on oneDNN or on our own
/// kernels. It uses the threads of a `ThreadShare`, whose number does not
/// change the results. Several threads may run it at once.
class FloatLinear {
public:
  /// The input and output are channels-last, and the weights row-major.
  static Expected<FloatLinear> createConv(const ConvGeometry &geometry,
                                          bool hasBias, Clamp clamp);

  /// All tensors are row-major, and all shapes have one rank of at least 2.
  /// With `transposeRhs`, memory holds the last two axes of `rhs` swapped.
  /// `packRhs` pays when the same `rhs` is used many times.
  static Expected<FloatLinear> createMatMul(ShapeRef lhs, ShapeRef rhs,
                                            ShapeRef result, bool transposeRhs,
                                            bool packRhs, bool hasBias,
                                            Clamp clamp);

  /// Whether weights that `other` packed are fit for this kernel too.
  bool packsLike(const FloatLinear &other) const;
  /// Returns 0 if `run` takes the weights unpacked.
  size_t getPackedSize() const;
  size_t getScratchSize() const;

  /// Reorders `weights` into the `getPackedSize()` bytes at `packed`.
  Error pack(const float *weights, void *packed) const;

  Error run(const float *input, const void *packed, const float *bias,
            float *output, void *scratch) const;

  class Impl;

private:
  explicit FloatLinear(std::shared_ptr<const Impl> impl)
      : impl(std::move(impl)) {}

  std::shared_ptr<const Impl> impl;
};

/// Row-major floats whose rows are `stride` apart.
struct MatrixRef {
  const float *data;
  int64_t stride;
  bool isTransposed = false;
};

/// Adds `factor * lhs * rhs` to the `rows` by `columns` matrix at `result`.
void addProduct(MatrixRef lhs, MatrixRef rhs, int64_t rows, int64_t columns,
                int64_t depth, float factor, float *result, int64_t stride);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_FLOATLINEAR_H
