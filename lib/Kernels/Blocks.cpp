//===- Blocks.cpp - Rounds activations by block ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Blocks.h"
#include "quantopt/Kernels/Rounding.h"

#include <bit>
#include <cmath>

using namespace quantopt;

void quantopt::roundInBlocks(const Tensor &real, int64_t blockSize,
                             const Tensor &rounded) {
  int64_t depth = real.getShape().back();
  const float *in = real.getData<float>();
  float *out = rounded.getData<float>();
  for (int64_t row = 0; row < real.getNumElements(); row += depth)
    for (int64_t first = row; first < row + depth; first += blockSize) {
      int64_t end = std::min(first + blockSize, row + depth);
      // Magnitudes order as their bits do, with NaN last.
      int32_t largest = 0;
      for (int64_t at = first; at < end; ++at)
        largest = std::max(largest, std::bit_cast<int32_t>(in[at]) & INT32_MAX);
      float scale = std::bit_cast<float>(largest) / INT8_MAX;
      if (!std::isnormal(scale)) {
        std::copy(in + first, in + end, out + first);
        continue;
      }
      for (int64_t at = first; at < end; ++at)
        out[at] = roundSmall(in[at] / scale) * scale;
    }
}
