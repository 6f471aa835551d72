//===- Window.h - Geometry of sliding windows -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_WINDOW_H
#define QUANTOPT_KERNELS_WINDOW_H

#include "quantopt/Support/Shape.h"

#include <array>
#include <vector>

namespace quantopt {

/// How a convolution or pool slides along one spatial axis.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padBefore = 0;
  int64_t padAfter = 0;

  /// Returns the distance that the dilated kernel covers.
  int64_t getSpan() const { return (kernel - 1) * dilation + 1; }

  /// Returns how far the last window reaches past the input, which is negative
  /// if it stops short.
  int64_t getOverhang() const {
    return (output - 1) * stride + getSpan() - padBefore - input;
  }
};

inline constexpr size_t kMaxSpatialRank = 3;
using Window = SmallVector<WindowAxis, kMaxSpatialRank>;

/// The static sizes of a convolution.
struct ConvGeometry {
  int64_t batch = 1;
  int64_t inputChannels = 1;
  int64_t outputChannels = 1;
  int64_t groups = 1;
  Window window;
  /// Transposed weights are `[input][output / groups][kernel...]`, and others
  /// are `[output][input / groups][kernel...]`.
  bool isTransposed = false;

  int64_t getNumTaps() const {
    int64_t taps = 1;
    for (const WindowAxis &axis : window)
      taps *= axis.kernel;
    return taps;
  }
};

/// Finds the input pixels under the kernel, for each output pixel.
class WindowTaps {
public:
  explicit WindowTaps(const Window &window);

  int64_t getNumInputPixels() const { return product(&WindowAxis::input); }
  int64_t getNumOutputPixels() const { return product(&WindowAxis::output); }
  int64_t getNumTaps() const { return product(&WindowAxis::kernel); }

  /// Calls `visit(tap, inputPixel)` for each tap that is not in the padding.
  template <typename Visit>
  void forEachTap(int64_t outputPixel, Visit visit) const {
    std::array<ShapeRef, kMaxSpatialRank> along = getSources(outputPixel);
    int64_t tap = 0;
    for (int64_t z : along[0])
      for (int64_t y : along[1])
        for (int64_t x : along[2]) {
          if ((z | y | x) >= 0)
            visit(tap, (z * axes[1].input + y) * axes[2].input + x);
          ++tap;
        }
  }

  /// Returns how many taps lie on the input or its declared padding. The last
  /// window of a pool in ceil mode can reach beyond both.
  int64_t countPaddedTaps(int64_t outputPixel) const;

  /// Returns what an average pool divides this window's sum by, at least 1.
  int64_t getDivisor(int64_t outputPixel, bool countsPadding) const;

private:
  static constexpr int64_t kInPadding = -1;
  static constexpr int64_t kBeyondPadding = -2;

  int64_t product(int64_t WindowAxis::*field) const {
    return axes[0].*field * (axes[1].*field) * (axes[2].*field);
  }
  std::array<ShapeRef, kMaxSpatialRank> getSources(int64_t outputPixel) const;

  std::array<WindowAxis, kMaxSpatialRank> axes;
  /// Each axis has a table of input indices, laid out as `[output][tap]`.
  std::array<std::vector<int64_t>, kMaxSpatialRank> sources;
};

} // namespace quantopt

#endif // QUANTOPT_KERNELS_WINDOW_H
