//===- Resample.cpp - Picking and blending along an axis ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Resample.h"

#include "quantopt/Support/Parallel.h"

using namespace quantopt;

/// Calls `visit(outer, index, row)` for each of the `count` rows that the
/// result has for each outer index.
template <typename Visit>
static void forEachRow(AxisSplit split, int64_t count, Visit visit) {
  if (count == 0)
    return;
  shareRange(split.outer * count, split.inner, [&](int64_t first, int64_t end) {
    for (int64_t outer = first / count, row = first; row < end; ++outer)
      for (int64_t index = row - outer * count; index < count && row < end;)
        visit(outer, index++, row++);
  });
}

void quantopt::gatherAlong(const Tensor &input, size_t axis, ShapeRef indices,
                           const Tensor &output, const Tensor &fill) {
  AxisSplit split = input.getDesc().splitAt(axis);
  dispatch(input.getElementType(), [&]<typename T>(T) {
    const T *in = input.getData<T>();
    T *out = output.getData<T>();
    forEachRow(split, std::ssize(indices),
               [=, &fill](int64_t outer, int64_t index, int64_t row) {
                 int64_t source = outer * split.extent + indices[index];
                 if (indices[index] == kFillIndex)
                   std::fill_n(out + row * split.inner, split.inner,
                               *fill.getData<T>());
                 else if (split.inner == 1)
                   out[row] = in[source];
                 else
                   std::copy_n(in + source * split.inner, split.inner,
                               out + row * split.inner);
               });
  });
}

void quantopt::blendAlong(const Tensor &input, size_t axis,
                          const BlendTable &table, const Tensor &output) {
  AxisSplit split = input.getDesc().splitAt(axis);
  int64_t inner = split.inner;
  forEachRow(split, output.getShape()[axis],
             [&, inner](int64_t outer, int64_t index, int64_t row) {
               const float *in =
                   input.getData<float>() + outer * split.extent * inner;
               float *out = output.getData<float>() + row * inner;
               std::fill_n(out, inner, 0.0F);
               for (size_t tap = index * table.width;
                    tap < (index + 1) * table.width; ++tap) {
                 const float *source = in + table.indices[tap] * inner;
                 float weight = table.weights[tap];
                 // A zero weight must not turn an infinite neighbour into NaN.
                 if (weight != 0)
                   for (int64_t i = 0; i < inner; ++i)
                     out[i] += weight * source[i];
               }
             });
}
