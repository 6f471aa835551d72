//===- Resample.cpp - Picking and blending along an axis ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Resample.h"

using namespace quantopt;

void quantopt::gatherAlong(const Tensor &input, size_t axis, ShapeRef indices,
                           const Tensor &output, const Tensor &fill) {
  AxisSplit split = input.getDesc().splitAt(axis);
  dispatch(input.getElementType(), [&]<typename T>(T) {
    T *out = output.getData<T>();
    for (int64_t o = 0; o < split.outer; ++o) {
      const T *in = input.getData<T>() + o * split.extent * split.inner;
      for (int64_t index : indices) {
        if (index == kFillIndex)
          out = std::fill_n(out, split.inner, *fill.getData<T>());
        else if (split.inner == 1)
          *out++ = in[index];
        else
          out = std::copy_n(in + index * split.inner, split.inner, out);
      }
    }
  });
}

void quantopt::blendAlong(const Tensor &input, size_t axis,
                          const BlendTable &table, const Tensor &output) {
  auto [outer, extent, inner] = input.getDesc().splitAt(axis);
  float *out = output.getData<float>();
  for (int64_t o = 0; o < outer; ++o) {
    const float *in = input.getData<float>() + o * extent * inner;
    for (size_t first = 0; first < table.indices.size(); first += table.width) {
      std::fill_n(out, inner, 0.0F);
      for (size_t tap = first; tap < first + table.width; ++tap) {
        const float *row = in + table.indices[tap] * inner;
        float weight = table.weights[tap];
        // A zero weight must not turn an infinite neighbour into NaN.
        if (weight != 0)
          for (int64_t i = 0; i < inner; ++i)
            out[i] += weight * row[i];
      }
      out += inner;
    }
  }
}
