//===- Quantize.cpp - Between floats and integers -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Quantize.h"

#include "LongRuns.h"
#include "quantopt/Kernels/Rounding.h"
#include "quantopt/Kernels/Scan.h"

#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Quantize.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

using Run = Granularity::Run;

template <typename T>
constexpr bool kIsSmallInteger =
    std::is_integral_v<T> && sizeof(T) <= 2 && !std::is_same_v<T, bool>;

/// Loads the scales or zero points for the lanes at `i` within a run.
template <typename D, typename T>
HWY_INLINE auto loadParams(D d, const T *first, bool varies, size_t i) {
  return varies ? hn::LoadU(d, first + i) : hn::Set(d, *first);
}

/// This is a plain loop, since the compiler narrows lanes in fewer steps than
/// Highway does.
template <typename T, bool Varies>
HWY_NOINLINE static void quantizeSmall(const float *HWY_RESTRICT real,
                                       T *HWY_RESTRICT stored, int64_t count,
                                       const float *scales,
                                       const int32_t *zeros, QuantType type) {
  auto min = static_cast<int32_t>(type.getMin());
  auto max = static_cast<int32_t>(type.getMax());
  for (int64_t i = 0; i < count; ++i) {
    int32_t zero = zeros[Varies ? i : 0];
    float x = real[i] / scales[Varies ? i : 0];
    x = std::isnan(x) ? 0 : x;
    // The bounds are integers, so clamping may precede rounding.
    auto low = static_cast<float>(min - zero);
    auto high = static_cast<float>(max - zero);
    x = x > low ? x : low;
    x = x < high ? x : high;
    stored[i] =
        static_cast<T>(std::bit_cast<int32_t>(x + kRoundingShift) + zero);
  }
}

template <typename T>
static void quantizeRun(const float *real, T *stored, const QuantParams &params,
                        const Run &run) {
  if constexpr (kIsSmallInteger<T>) {
    (run.groupStride ? quantizeSmall<T, true>
                     : quantizeSmall<T, false>)(real, stored, run.length,
                                                &params.scales[run.group],
                                                &params.zeroPoints[run.group],
                                                params.type);
  } else {
    for (int64_t i = 0; i < run.length; ++i)
      stored[i] = static_cast<T>(
          params.quantize(real[i], run.group + i * run.groupStride));
  }
}

template <typename T>
static void dequantizeRun(const T *stored, float *real,
                          const QuantParams &params, const Run &run) {
  if constexpr (kIsSmallInteger<T> || std::is_same_v<T, int32_t>) {
    const float *scales = &params.scales[run.group];
    const int32_t *zeros = &params.zeroPoints[run.group];
    bool varies = run.groupStride != 0;
    forEachVector(run.length, [=](auto d, size_t i) HWY_ATTR {
      const hn::Rebind<int32_t, decltype(d)> ints;
      auto loaded = hn::LoadU(hn::Rebind<T, decltype(d)>(), stored + i);
      auto steps = hn::Zero(ints);
      if constexpr (kIsSmallInteger<T>)
        steps = hn::PromoteTo(ints, loaded);
      else
        steps = loaded;
      steps = hn::Sub(steps, loadParams(ints, zeros, varies, i));
      hn::StoreU(
          hn::Mul(hn::ConvertTo(d, steps), loadParams(d, scales, varies, i)), d,
          real + i);
    });
  } else {
    for (int64_t i = 0; i < run.length; ++i)
      real[i] = params.dequantize(static_cast<int64_t>(stored[i]),
                                  run.group + i * run.groupStride);
  }
}

/// Calls `visit(params, run)` for runs that cover a tensor.
template <typename Visit>
static void forEachLongRun(const QuantParams &params, const TensorDesc &desc,
                           Visit visit) {
  LongRuns runs(params.granularity, desc);
  QuantParams repeated;
  if (runs.spanPixels())
    repeated = {params.type, runs.repeat(params.scales),
                runs.repeat(params.zeroPoints)};
  runs.forEach([&](const Run &run) {
    visit(runs.spanPixels() ? repeated : params, run);
  });
}

static void quantizeTensor(const Tensor &real, const QuantParams &params,
                           const Tensor &stored) {
  dispatch(stored.getElementType(), [&]<typename T>(T) {
    forEachLongRun(params, real.getDesc(),
                   [&](const QuantParams &own, const Run &run) {
                     quantizeRun(real.getData<float>() + run.offset,
                                 stored.getData<T>() + run.offset, own, run);
                   });
  });
}

static void dequantizeTensor(const Tensor &stored, const QuantParams &params,
                             const Tensor &real) {
  dispatch(stored.getElementType(), [&]<typename T>(T) {
    forEachLongRun(
        params, real.getDesc(), [&](const QuantParams &own, const Run &run) {
          dequantizeRun(stored.getData<T>() + run.offset,
                        real.getData<float>() + run.offset, own, run);
        });
  });
}

static void widenHalves(const Half *from, float *to, size_t count) {
  hn::ScalableTag<float> d;
  hn::Rebind<hwy::float16_t, decltype(d)> halves;
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d))
    hn::StoreU(
        hn::PromoteTo(
            d, hn::LoadU(halves,
                         reinterpret_cast<const hwy::float16_t *>(from + i))),
        d, to + i);
  std::copy(from + i, from + count, to + i);
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(quantizeTensor);
HWY_EXPORT(dequantizeTensor);
HWY_EXPORT(widenHalves);

void widenInto(const Tensor &stored, const Tensor &real) {
  if (stored.getElementType() != ElementType::F16)
    return convertElements(stored, real);
  HWY_DYNAMIC_DISPATCH(widenHalves)(
      stored.getData<Half>(), real.getData<float>(), stored.getNumElements());
}

void quantizeInto(const Tensor &real, const QuantParams &params,
                  const Tensor &stored) {
  HWY_DYNAMIC_DISPATCH(quantizeTensor)(real, params, stored);
}

void dequantizeInto(const Tensor &stored, const QuantParams &params,
                    const Tensor &real) {
  HWY_DYNAMIC_DISPATCH(dequantizeTensor)(stored, params, real);
}

Tensor quantize(const Tensor &real, const QuantParams &params) {
  Tensor stored(real.getDesc().with(params.type.getStorageType()));
  quantizeInto(real, params, stored);
  return stored;
}

Tensor dequantize(const Tensor &stored, const QuantParams &params) {
  Tensor real(stored.getDesc().with(ElementType::F32));
  dequantizeInto(stored, params, real);
  return real;
}

QuantParams findDynamicParams(const Tensor &real) {
  ChannelSummary summary =
      summarizeChannels(real.getData<float>(), {real.getNumElements()});
  float min = std::min(summary.min[0], 0.0F);
  float scale = std::isnan(summary.sum[0])
                    ? NAN
                    : (std::max(summary.max[0], 0.0F) - min) / UINT8_MAX;
  float zero = std::isnormal(scale) ? std::nearbyint(-min / scale) : 0;
  return {{8, /*isSigned=*/false}, {scale}, {static_cast<int32_t>(zero)}};
}

void roundDynamically(const Tensor &real, const Tensor &rounded) {
  QuantParams params = findDynamicParams(real);
  // Zeros are exact, and a NaN must not vanish.
  if (!std::isnormal(params.scales[0])) {
    std::memmove(rounded.getData(), real.getData(), real.getBytes().size());
    return;
  }
  dequantizeInto(quantize(real, params), params, rounded);
}

} // namespace quantopt
#endif
