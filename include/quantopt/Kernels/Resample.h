//===- Resample.h - Picking and blending along an axis --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_RESAMPLE_H
#define QUANTOPT_KERNELS_RESAMPLE_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// This index makes `gatherAlong` write the fill value.
inline constexpr int64_t kFillIndex = -1;

/// Copies the slices of `input` at `indices` along `axis`: a gather, pad or
/// nearest resize. `output` has the same type and layout. `fill` is a scalar
/// of that type, needed only if an index is `kFillIndex`.
void gatherAlong(const Tensor &input, size_t axis, ShapeRef indices,
                 const Tensor &output, const Tensor &fill = {});

/// Holds `width` input indices and their weights for each output index.
struct BlendTable {
  size_t width = 1;
  std::vector<int64_t> indices;
  std::vector<float> weights;
};

/// Evaluates Keys' cubic convolution kernel with the coefficient `a`.
inline float getCubicWeight(float distance, float a) {
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance >= 2 ? 0
                       : a * (((distance - 5) * distance + 8) * distance - 4);
}

/// Interpolates the f32 `input` along `axis`, into the same layout.
void blendAlong(const Tensor &input, size_t axis, const BlendTable &table,
                const Tensor &output);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_RESAMPLE_H
