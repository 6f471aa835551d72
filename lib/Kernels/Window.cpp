//===- Window.cpp - Geometry of sliding windows ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Window.h"

using namespace quantopt;

WindowTaps::WindowTaps(const Window &window) {
  llvm::copy(window, axes.end() - window.size());
  for (auto [axis, table] : llvm::zip_equal(axes, sources)) {
    for (int64_t out = 0; out < axis.output; ++out) {
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        int64_t in = out * axis.stride - axis.padBefore + tap * axis.dilation;
        if (in >= 0 && in < axis.input)
          table.push_back(in);
        else
          table.push_back(in < axis.input + axis.padAfter ? kInPadding
                                                          : kBeyondPadding);
      }
    }
  }
}

std::array<ShapeRef, kMaxSpatialRank>
WindowTaps::getSources(int64_t outputPixel) const {
  std::array<ShapeRef, kMaxSpatialRank> along;
  for (size_t i = kMaxSpatialRank; i-- > 0;) {
    along[i] = ShapeRef(sources[i])
                   .slice(outputPixel % axes[i].output * axes[i].kernel,
                          axes[i].kernel);
    outputPixel /= axes[i].output;
  }
  return along;
}

int64_t WindowTaps::countPaddedTaps(int64_t outputPixel) const {
  int64_t count = 1;
  for (ShapeRef along : getSources(outputPixel))
    count *= std::ssize(along) - llvm::count(along, kBeyondPadding);
  return count;
}

int64_t WindowTaps::getDivisor(int64_t outputPixel, bool countsPadding) const {
  int64_t count = 0;
  if (countsPadding)
    count = countPaddedTaps(outputPixel);
  else
    forEachTap(outputPixel, [&](int64_t, int64_t) { ++count; });
  return std::max<int64_t>(count, 1);
}
