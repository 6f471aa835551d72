//===- Unary.cpp - Vectorised functions of one float ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Elementwise.h"
#include "quantopt/Kernels/Rounding.h"

#include <cmath>

#include <bit>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Unary.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

template <typename Fn>
HWY_INLINE void mapFloats(const float *in, float *out, size_t count, Fn fn) {
  forEachVector(count, [&](auto d, size_t i) HWY_ATTR {
    hn::StoreU(fn(d, hn::LoadU(d, in + i)), d, out + i);
  });
}

/// Computes exp(x) as 2^n * exp(rest). Highway's `Exp` has a longer chain of
/// steps that each wait for the one before.
template <typename D, typename V>
HWY_INLINE V expVector(D d, V x) {
  // These sum to log(2), and any n times the first is exact.
  constexpr float kLogHead = 355.0F / 512;
  constexpr auto kLogTail = static_cast<float>(std::numbers::ln2 - kLogHead);
  auto all = [d](float number) HWY_ATTR { return hn::Set(d, number); };
  // Beyond these bounds, f32 has only 0 and infinity.
  x = clampVector(d, x, -105, 89);
  V shifted =
      hn::MulAdd(x, all(std::numbers::log2e_v<float>), all(kRoundingShift));
  V n = hn::Sub(shifted, all(kRoundingShift));
  V rest = hn::NegMulAdd(n, all(kLogTail), hn::NegMulAdd(n, all(kLogHead), x));
  auto twoTerms = [&](float factorial, float next) HWY_ATTR {
    return hn::MulAdd(rest, all(1 / next), all(1 / factorial));
  };
  V square = hn::Mul(rest, rest);
  V later = hn::MulAdd(hn::Mul(square, square), twoTerms(720, 5040),
                       hn::MulAdd(square, twoTerms(24, 120), twoTerms(2, 6)));
  V series = hn::Add(hn::MulAdd(square, later, rest), all(1));
  // No float holds 2^n at the ends of the range, so it comes as two factors.
  const hn::RebindToUnsigned<D> words;
  auto exponents = hn::Sub(
      hn::BitCast(words, shifted),
      hn::Set(words, std::bit_cast<uint32_t>(kRoundingShift) - 2 * 127));
  auto half = hn::ShiftRight<1>(exponents);
  return hn::Mul(hn::Mul(series, hn::BitCast(d, hn::ShiftLeft<23>(half))),
                 hn::BitCast(d, hn::ShiftLeft<23>(hn::Sub(exponents, half))));
}

template <typename D, typename V>
HWY_INLINE V sigmoidVector(D d, V x) {
  V one = hn::Set(d, 1.0F);
  return hn::Div(one, hn::Add(one, expVector(d, hn::Neg(x))));
}

static void clampRow(const float *in, float *out, size_t count, Clamp clamp) {
  mapFloats(in, out, count, [&](auto d, auto x) HWY_ATTR {
    return clampVector(d, x, clamp.min, clamp.max);
  });
}

static void expRow(const float *in, float *out, size_t count) {
  mapFloats(in, out, count,
            [](auto d, auto x) HWY_ATTR { return expVector(d, x); });
}

static void sigmoidRow(const float *in, float *out, size_t count) {
  mapFloats(in, out, count,
            [](auto d, auto x) HWY_ATTR { return sigmoidVector(d, x); });
}

static void siluRow(const float *in, float *out, size_t count) {
  mapFloats(in, out, count, [](auto d, auto x) HWY_ATTR {
    return hn::Mul(x, sigmoidVector(d, x));
  });
}

static void tanhRow(const float *in, float *out, size_t count) {
  mapFloats(in, out, count, [](auto d, auto x) HWY_ATTR {
    // Highway converts to integers, which a NaN must not reach.
    auto isNaN = hn::IsNaN(x);
    auto safe = hn::IfThenZeroElse(isNaN, clampVector(d, x, -20, 20));
    return hn::IfThenElse(isNaN, x, hn::Tanh(d, safe));
  });
}

/// Returns the normal distribution function, within 2e-7 (Abramowitz and
/// Stegun, 7.1.26).
template <typename D, typename V>
HWY_INLINE V normalVector(D d, V x) {
  V one = hn::Set(d, 1.0F);
  V t = hn::Div(
      one,
      hn::MulAdd(hn::Abs(x),
                 hn::Set(d, 0.3275911F / std::numbers::sqrt2_v<float>), one));
  V sum = hn::Set(d, 1.061405429F / 2);
  for (float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F})
    sum = hn::MulAdd(sum, t, hn::Set(d, term / 2));
  V tail = hn::Mul(hn::Mul(sum, t),
                   expVector(d, hn::Mul(hn::Mul(x, x), hn::Set(d, -0.5F))));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(one, tail));
}

static void geluRow(const float *in, float *out, size_t count, bool usesTanh) {
  constexpr auto kSlope =
      static_cast<float>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  mapFloats(in, out, count, [=](auto d, auto x) HWY_ATTR {
    if (!usesTanh)
      return hn::Mul(x, normalVector(d, x));
    auto slope = hn::MulAdd(hn::Mul(x, x), hn::Set(d, 0.044715F * kSlope),
                            hn::Set(d, kSlope));
    return hn::Mul(x, sigmoidVector(d, hn::Mul(x, slope)));
  });
}

static void hardSigmoidRow(const float *in, float *out, size_t count,
                           float alpha, float beta) {
  mapFloats(in, out, count, [=](auto d, auto x) HWY_ATTR {
    return clampVector(
        d, hn::Add(hn::Mul(x, hn::Set(d, alpha)), hn::Set(d, beta)), 0, 1);
  });
}

static void softmaxRow(const float *in, float *out, size_t count) {
  const hn::ScalableTag<float> full;
  size_t whole = count - count % hn::Lanes(full);
  auto maxes = hn::Set(full, *in);
  for (size_t i = 0; i < whole; i += hn::Lanes(full))
    maxes = hn::Max(maxes, hn::LoadU(full, in + i));
  float max = hn::GetLane(hn::MaxOfLanes(full, maxes));
  for (size_t i = whole; i < count; ++i)
    max = std::max(max, in[i]);
  mapFloats(in, out, count, [=](auto d, auto x) HWY_ATTR {
    return expVector(d, hn::Sub(x, hn::Set(d, max)));
  });
  auto sums = hn::Zero(full);
  for (size_t i = 0; i < whole; i += hn::Lanes(full))
    sums = hn::Add(sums, hn::LoadU(full, out + i));
  float sum = hn::GetLane(hn::SumOfLanes(full, sums));
  for (size_t i = whole; i < count; ++i)
    sum += out[i];
  mapFloats(out, out, count, [=](auto d, auto x) HWY_ATTR {
    return hn::Div(x, hn::Set(d, sum));
  });
}

static void hardSwishRow(const float *in, float *out, size_t count) {
  mapFloats(in, out, count, [](auto d, auto x) HWY_ATTR {
    auto gate = hn::Add(hn::Mul(x, hn::Set(d, 1.0F / 6)), hn::Set(d, 0.5F));
    return hn::Mul(x, clampVector(d, gate, 0, 1));
  });
}

static void leakyReluRow(const float *in, float *out, size_t count,
                         float alpha) {
  mapFloats(in, out, count, [&](auto d, auto x) HWY_ATTR {
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, hn::Set(d, alpha)),
                          x);
  });
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(clampRow);
HWY_EXPORT(expRow);
HWY_EXPORT(sigmoidRow);
HWY_EXPORT(siluRow);
HWY_EXPORT(tanhRow);
HWY_EXPORT(geluRow);
HWY_EXPORT(hardSigmoidRow);
HWY_EXPORT(softmaxRow);
HWY_EXPORT(hardSwishRow);
HWY_EXPORT(leakyReluRow);

void applyClamp(const float *in, float *out, size_t count, Clamp clamp) {
  HWY_DYNAMIC_DISPATCH(clampRow)(in, out, count, clamp);
}
void applyExp(const float *in, float *out, size_t count) {
  HWY_DYNAMIC_DISPATCH(expRow)(in, out, count);
}
void applySigmoid(const float *in, float *out, size_t count) {
  HWY_DYNAMIC_DISPATCH(sigmoidRow)(in, out, count);
}
void applySilu(const float *in, float *out, size_t count) {
  HWY_DYNAMIC_DISPATCH(siluRow)(in, out, count);
}
void applyTanh(const float *in, float *out, size_t count) {
  HWY_DYNAMIC_DISPATCH(tanhRow)(in, out, count);
}

void applyGelu(const float *in, float *out, size_t count, bool usesTanh) {
  HWY_DYNAMIC_DISPATCH(geluRow)(in, out, count, usesTanh);
}

void applyHardSigmoid(const float *in, float *out, size_t count, float alpha,
                      float beta) {
  HWY_DYNAMIC_DISPATCH(hardSigmoidRow)(in, out, count, alpha, beta);
}

void applySoftmax(const float *in, float *out, size_t count) {
  HWY_DYNAMIC_DISPATCH(softmaxRow)(in, out, count);
}

void applyHardSwish(const float *in, float *out, size_t count) {
  HWY_DYNAMIC_DISPATCH(hardSwishRow)(in, out, count);
}
void applyLeakyRelu(const float *in, float *out, size_t count, float alpha) {
  HWY_DYNAMIC_DISPATCH(leakyReluRow)(in, out, count, alpha);
}

} // namespace quantopt
#endif
