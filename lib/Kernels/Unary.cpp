//===- Unary.cpp - Vectorised functions of one float ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Elementwise.h"

#include <cmath>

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

/// Highway's `Exp` holds only up to 104, where f32 has long overflowed.
template <typename D, typename V>
HWY_INLINE V expVector(D d, V x) {
  V result = hn::Exp(d, clampVector(d, x, -105.0F, 104.0F));
  return hn::IfThenElse(hn::IsNaN(x), x, result);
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
void applyHardSwish(const float *in, float *out, size_t count) {
  HWY_DYNAMIC_DISPATCH(hardSwishRow)(in, out, count);
}
void applyLeakyRelu(const float *in, float *out, size_t count, float alpha) {
  HWY_DYNAMIC_DISPATCH(leakyReluRow)(in, out, count, alpha);
}

} // namespace quantopt
#endif
