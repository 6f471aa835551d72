//===- Pool.cpp - Maxima and means over windows ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Pool.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

static void maxOfRows(ArrayRef<const float *> rows, size_t length, float *out) {
  forEachVector(length, [=](auto d, size_t i) HWY_ATTR {
    auto max = hn::Set(d, std::numeric_limits<float>::lowest());
    if (!rows.empty())
      max = hn::LoadU(d, rows.front() + i);
    for (const float *row : rows)
      max = hn::Max(max, hn::LoadU(d, row + i));
    hn::StoreU(max, d, out + i);
  });
}

static void sumOfRows(ArrayRef<const float *> rows, size_t length,
                      float divisor, float *out) {
  forEachVector(length, [=](auto d, size_t i) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (const float *row : rows)
      sum = hn::Add(sum, hn::LoadU(d, row + i));
    hn::StoreU(hn::Div(sum, hn::Set(d, divisor)), d, out + i);
  });
}

static void pool(PoolKind kind, const WindowTaps &taps, const Tensor &input,
                 const Tensor &output) {
  int64_t channels = input.getShape()[1];
  float *out = output.getData<float>();
  SmallVector<const float *, 32> rows;
  for (int64_t n = 0; n < input.getShape()[0]; ++n) {
    const float *image =
        input.getData<float>() + n * taps.getNumInputPixels() * channels;
    for (int64_t pixel = 0; pixel < taps.getNumOutputPixels(); ++pixel) {
      rows.clear();
      taps.forEachTap(pixel, [&](int64_t, int64_t source) {
        rows.push_back(image + source * channels);
      });
      if (kind == PoolKind::Max) {
        maxOfRows(rows, channels, out);
      } else {
        int64_t count = kind == PoolKind::Average ? std::ssize(rows)
                                                  : taps.countPaddedTaps(pixel);
        sumOfRows(rows, channels, std::max(1.0F, static_cast<float>(count)),
                  out);
      }
      out += channels;
    }
  }
}

static void globalAveragePool(const Tensor &input, const Tensor &output) {
  // Short partial sums stay in cache and keep the rounding error small.
  constexpr int64_t kRowsPerSum = 64;
  int64_t channels = input.getShape()[1];
  int64_t pixels = getNumElements(input.getShape().drop_front(2));
  std::vector<float> partial(channels);
  SmallVector<const float *, kRowsPerSum> rows;
  for (int64_t n = 0; n < input.getShape()[0]; ++n) {
    std::vector<double> total(channels);
    for (int64_t first = 0; first < pixels; first += kRowsPerSum) {
      rows.clear();
      for (int64_t p = first; p < std::min(pixels, first + kRowsPerSum); ++p)
        rows.push_back(input.getData<float>() + (n * pixels + p) * channels);
      sumOfRows(rows, channels, 1, partial.data());
      for (int64_t c = 0; c < channels; ++c)
        total[c] += partial[c];
    }
    for (int64_t c = 0; c < channels; ++c)
      output.getData<float>()[n * channels + c] =
          static_cast<float>(total[c] / static_cast<double>(pixels));
  }
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(pool);
HWY_EXPORT(globalAveragePool);

void applyPool(PoolKind kind, const WindowTaps &taps, const Tensor &input,
               const Tensor &output) {
  HWY_DYNAMIC_DISPATCH(pool)(kind, taps, input, output);
}

void applyGlobalAveragePool(const Tensor &input, const Tensor &output) {
  HWY_DYNAMIC_DISPATCH(globalAveragePool)(input, output);
}

} // namespace quantopt
#endif
