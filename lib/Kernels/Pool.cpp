//===- Pool.cpp - Maxima and means over windows ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Pool.h"

#include "quantopt/Support/Parallel.h"

#include "llvm/Support/MathExtras.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Pool.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

template <typename T>
static void maxOfRows(ArrayRef<const T *> rows, size_t length, T *out) {
  forEachVector<T>(length, [=](auto d, size_t i) HWY_ATTR {
    auto max = hn::Set(d, std::numeric_limits<T>::lowest());
    if (!rows.empty())
      max = hn::LoadU(d, rows.front() + i);
    for (const T *row : rows)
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

template <typename T>
static void poolAs(PoolKind kind, const WindowTaps &taps, const Tensor &input,
                   const Tensor &output) {
  int64_t channels = input.getShape()[1];
  int64_t pixels = taps.getNumOutputPixels();
  shareRange(input.getShape()[0] * pixels, channels * taps.getNumTaps(),
             [&](int64_t first, int64_t end) {
               SmallVector<const T *, 32> rows;
               for (int64_t at = first; at < end; ++at) {
                 const T *image =
                     input.getData<T>() +
                     at / pixels * taps.getNumInputPixels() * channels;
                 T *out = output.getData<T>() + at * channels;
                 rows.clear();
                 taps.forEachTap(at % pixels, [&](int64_t, int64_t source) {
                   rows.push_back(image + source * channels);
                 });
                 if (kind == PoolKind::Max) {
                   maxOfRows<T>(rows, channels, out);
                 } else if constexpr (std::is_same_v<T, float>) {
                   int64_t count = kind == PoolKind::Average
                                       ? std::ssize(rows)
                                       : taps.countPaddedTaps(at % pixels);
                   sumOfRows(rows, channels,
                             std::max(1.0F, static_cast<float>(count)), out);
                 }
               }
             });
}

static void pool(PoolKind kind, const WindowTaps &taps, const Tensor &input,
                 const Tensor &output) {
  ElementType type = input.getElementType();
  (type == ElementType::U8   ? poolAs<uint8_t>
   : type == ElementType::I8 ? poolAs<int8_t>
                             : poolAs<float>)(kind, taps, input, output);
}

static void globalAveragePool(const Tensor &input, const Tensor &output) {
  // Short partial sums stay in cache and keep the rounding error small.
  constexpr int64_t kRowsPerSum = 64;
  int64_t channels = input.getShape()[1];
  int64_t pixels = getNumElements(input.getShape().drop_front(2));
  int64_t numSums = llvm::divideCeilSigned(pixels, kRowsPerSum);
  std::vector<float> partial(numSums * channels);
  for (int64_t n = 0; n < input.getShape()[0]; ++n) {
    shareRange(
        numSums, kRowsPerSum * channels, [&](int64_t first, int64_t end) {
          SmallVector<const float *, kRowsPerSum> rows;
          for (int64_t sum = first; sum < end; ++sum, rows.clear()) {
            for (int64_t p = sum * kRowsPerSum;
                 p < std::min(pixels, (sum + 1) * kRowsPerSum); ++p)
              rows.push_back(input.getData<float>() +
                             (n * pixels + p) * channels);
            sumOfRows(rows, channels, 1, partial.data() + sum * channels);
          }
        });
    std::vector<double> total(channels);
    for (int64_t sum = 0; sum < numSums; ++sum)
      for (int64_t c = 0; c < channels; ++c)
        total[c] += partial[sum * channels + c];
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
