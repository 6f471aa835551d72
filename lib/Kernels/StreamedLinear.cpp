//===- StreamedLinear.cpp - Products with weights that stay small ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The weights take the left side of the product, which needs no packing, and
// the inputs are packed once. So the sums come out transposed.
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/StreamedLinear.h"
#include "Gemm.h"
#include "quantopt/Support/Parallel.h"

using namespace quantopt;

void quantopt::multiplyStreamed(const Tensor &input, const RowReader &readRows,
                                const float *bias, Clamp clamp,
                                const Tensor &result) {
  // This many rows stay in the L2 cache, and fill whole tiles on any CPU.
  constexpr int64_t kRows = 90;
  int64_t depth = input.getShape().back();
  int64_t outputs = result.getShape().back();
  int64_t count = input.getNumElements() / depth;
  PanelLayout<FloatArithmetic> panels{static_cast<size_t>(depth),
                                      static_cast<size_t>(count)};
  Tensor packed({ElementType::F32, {static_cast<int64_t>(panels.size())}});
  auto width = static_cast<int64_t>(panels.width);
  shareRange(llvm::divideCeilSigned(count, width), depth * width,
             [&](int64_t panel, int64_t end) {
               for (; panel < end; ++panel) {
                 const float *from =
                     input.getData<float>() + panel * width * depth;
                 float *to = packed.getData<float>() + panel * width * depth;
                 int64_t used = std::min(width, count - panel * width);
                 for (int64_t k = 0; k < depth; ++k, to += width) {
                   for (int64_t lane = 0; lane < used; ++lane)
                     to[lane] = from[lane * depth + k];
                   std::fill(to + used, to + width, 0);
                 }
               }
             });

  std::array<int64_t, kRows> starts{};
  for (auto [row, start] : llvm::enumerate(starts))
    start = static_cast<int64_t>(row) * depth;
  auto multiplyTiles = [&](int64_t tile, int64_t end) {
    Tensor weights({ElementType::F32, {kRows, depth}});
    Tensor sums({ElementType::F32, {kRows, count}});
    for (; tile < end; ++tile) {
      int64_t first = tile * kRows;
      int64_t rows = std::min(kRows, outputs - first);
      readRows(first, Tensor::borrow({ElementType::F32, {rows, depth}},
                                     weights.getData()));
      multiply(Product<FloatArithmetic>{
          weights.getData<float>(), ArrayRef(starts).take_front(rows),
          Segment{0, depth}, packed.getData<float>(), panels.columns, nullptr,
          sums.getData<float>(), panels.columns});
      for (int64_t at = 0; at < count; ++at) {
        const float *from = sums.getData<float>() + at;
        float *to = result.getData<float>() + at * outputs + first;
        for (int64_t row = 0; row < rows; ++row)
          to[row] = from[row * count];
        for (int64_t row = 0; bias && row < rows; ++row)
          to[row] += bias[first + row];
        for (int64_t row = 0; !clamp.isIdentity() && row < rows; ++row)
          to[row] = std::clamp(to[row], clamp.min, clamp.max);
      }
    }
  };
  shareRange(llvm::divideCeilSigned(outputs, kRows), kRows * depth,
             multiplyTiles);
}
