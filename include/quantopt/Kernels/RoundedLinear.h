//===- RoundedLinear.h - Float products on 16-bit integers ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_ROUNDEDLINEAR_H
#define QUANTOPT_KERNELS_ROUNDEDLINEAR_H

#include "quantopt/Kernels/Elementwise.h"

#include <functional>
#include <mutex>
#include <vector>

namespace quantopt {

/// A float matrix product that rounds each row of the input and each column of
/// the weights to 16 bits, which CPUs multiply up to twice as fast. A row of
/// the result is typically within 70 dB of the exact one. If it is not expected
/// to be within `kLeastSqnr`, it is computed in float. No row depends on the
/// others.
class RoundedLinear {
public:
  static constexpr float kLeastSqnr = 48;

  /// Whether this kernel is faster than `FloatLinear` for such weights, on this
  /// CPU.
  static bool pays(int64_t depth, int64_t columns);

  /// Returns the f32 weights, as `[depth][columns]` or else `[columns][depth]`.
  /// The kernel does not keep them.
  using WeightReader = std::function<Tensor()>;

  RoundedLinear(WeightReader readWeights, int64_t depth, int64_t columns,
                bool isDepthMajor)
      : readWeights(std::move(readWeights)), depth(depth), columns(columns),
        isDepthMajor(isDepthMajor) {}

  /// Rounds and packs the weights. It must be called once, before `run`.
  void pack();

  /// `bias` may be null. Several threads may call `run` at once.
  void run(const float *input, int64_t rows, const float *bias, Clamp clamp,
           float *output) const;

private:
  void runRows(const float *input, int64_t rows, const float *bias, Clamp clamp,
               float *output) const;
  const float *getExactWeights() const;

  WeightReader readWeights;
  int64_t depth, columns;
  bool isDepthMajor;
  /// The packed 16-bit weights are null if a column cannot be scaled.
  Tensor rounded;
  std::vector<float> steps;
  /// The float weights are packed only once a row needs them.
  mutable Tensor exact;
  mutable std::once_flag exactOnce;
};

} // namespace quantopt

#endif // QUANTOPT_KERNELS_ROUNDEDLINEAR_H
