//===- Vectors-inl.h - Loop shared by the Highway kernels -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Highway includes this once for each target, and flips the guard in between.
#if defined(QUANTOPT_LIB_KERNELS_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef QUANTOPT_LIB_KERNELS_VECTORS_INL_H
#undef QUANTOPT_LIB_KERNELS_VECTORS_INL_H
#else
#define QUANTOPT_LIB_KERNELS_VECTORS_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls `body(tag, index)` to cover `count` lanes of `T`, with ever narrower
/// vectors towards the end, so that no access goes out of bounds.
template <typename T = float, typename Body>
HWY_INLINE void forEachVector(size_t count, const Body &body) {
  size_t i = 0;
  const hn::ScalableTag<T> full;
  for (; i + hn::Lanes(full) <= count; i += hn::Lanes(full))
    body(full, i);
  if constexpr (HWY_LANES(T) > 8) {
    const hn::CappedTag<T, 8> half;
    for (; i + hn::Lanes(half) <= count; i += hn::Lanes(half))
      body(half, i);
  }
  const hn::CappedTag<T, 4> narrow;
  for (; i + hn::Lanes(narrow) <= count; i += hn::Lanes(narrow))
    body(narrow, i);
  for (; i < count; ++i)
    body(hn::CappedTag<T, 1>(), i);
}

/// Clamps, but lets NaN through on every target.
template <typename D, typename V>
HWY_INLINE V clampVector(D d, V x, float min, float max) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  // On x86, `Min` and `Max` return their second operand if either is NaN.
  return hn::Min(hn::Set(d, max), hn::Max(hn::Set(d, min), x));
#else
  x = hn::IfThenElse(hn::Lt(x, hn::Set(d, min)), hn::Set(d, min), x);
  return hn::IfThenElse(hn::Gt(x, hn::Set(d, max)), hn::Set(d, max), x);
#endif
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
