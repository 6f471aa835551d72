//===- Binary.cpp - Broadcast functions of two tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Elementwise.h"
#include "quantopt/Support/StridedLoop.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Binary.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

template <typename T, typename Fn>
HWY_INLINE void combine(const StridedLoop &loop, const T *lhs, const T *rhs,
                        T *result, Clamp clamp, Fn fn) {
  size_t length = loop.getRowLength();
  bool lhsRepeats = loop.getRowStride(1) == 0;
  bool rhsRepeats = loop.getRowStride(2) == 0;
  loop.forEachRow([=](ShapeRef offsets) HWY_ATTR {
    T *out = result + offsets[0];
    const T *a = lhs + offsets[1];
    const T *b = rhs + offsets[2];
    forEachVector<T>(length, [=](auto d, size_t i) HWY_ATTR {
      auto x = lhsRepeats ? hn::Set(d, *a) : hn::LoadU(d, a + i);
      auto y = rhsRepeats ? hn::Set(d, *b) : hn::LoadU(d, b + i);
      auto z = fn(x, y);
      if constexpr (std::is_same_v<T, float>)
        z = clampVector(d, z, clamp.min, clamp.max);
      hn::StoreU(z, d, out + i);
    });
  });
}

/// Returns false if `kind` has no vector form.
template <typename T>
static bool combineAs(BinaryKind kind, const StridedLoop &loop, const T *lhs,
                      const T *rhs, T *result, Clamp clamp) {
  auto run = [&](auto fn) HWY_ATTR {
    combine(loop, lhs, rhs, result, clamp, fn);
    return true;
  };
  switch (kind) {
  case BinaryKind::Add:
    return run([](auto x, auto y) HWY_ATTR { return hn::Add(x, y); });
  case BinaryKind::Sub:
    return run([](auto x, auto y) HWY_ATTR { return hn::Sub(x, y); });
  case BinaryKind::Mul:
    return run([](auto x, auto y) HWY_ATTR { return hn::Mul(x, y); });
  default:
    break;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (kind == BinaryKind::Div)
      return run([](auto x, auto y) HWY_ATTR { return hn::Div(x, y); });
    if (kind == BinaryKind::PRelu)
      return run([](auto x, auto y) HWY_ATTR {
        auto zero = hn::Zero(hn::DFromV<decltype(x)>());
        return hn::IfThenElse(hn::Lt(x, zero), hn::Mul(x, y), x);
      });
  } else {
    // Highway's `Min` and `Max` would drop a NaN, so floats do not use them.
    if (kind == BinaryKind::Min)
      return run([](auto x, auto y) HWY_ATTR { return hn::Min(x, y); });
    if (kind == BinaryKind::Max)
      return run([](auto x, auto y) HWY_ATTR { return hn::Max(x, y); });
  }
  return false;
}

static bool combineVectors(BinaryKind kind, const StridedLoop &loop,
                           const Tensor &lhs, const Tensor &rhs,
                           const Tensor &result, Clamp clamp) {
  if (loop.getRowStride(1) > 1 || loop.getRowStride(2) > 1)
    return false;
  if (result.getElementType() == ElementType::I32)
    return combineAs(kind, loop, lhs.getData<int32_t>(), rhs.getData<int32_t>(),
                     result.getData<int32_t>(), clamp);
  return combineAs(kind, loop, lhs.getData<float>(), rhs.getData<float>(),
                   result.getData<float>(), clamp);
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(combineVectors);

template <typename T>
static T combineScalars(BinaryKind kind, T x, T y) {
  constexpr bool kIsInteger = std::is_integral_v<T>;
  // Integers wrap, as they do in other runtimes.
  using Ring = std::conditional_t<kIsInteger, uint64_t, T>;
  switch (kind) {
  case BinaryKind::Add:
    return Ring(x) + Ring(y);
  case BinaryKind::Sub:
    return Ring(x) - Ring(y);
  case BinaryKind::Mul:
    return Ring(x) * Ring(y);
  case BinaryKind::Div:
    return kIsInteger && y == -1 ? T(-Ring(x)) : x / y;
  case BinaryKind::Min:
    return x < y || std::isnan(x) ? x : y;
  case BinaryKind::Max:
    return x > y || std::isnan(x) ? x : y;
  case BinaryKind::PRelu:
    return x < 0 ? T(Ring(x) * Ring(y)) : x;
  case BinaryKind::Mod:
  case BinaryKind::Rem: {
    T rest = 0;
    if constexpr (kIsInteger)
      rest = y == -1 ? 0 : x % y;
    else
      rest = std::fmod(x, y);
    return kind == BinaryKind::Mod && rest != 0 && (rest < 0) != (y < 0)
               ? rest + y
               : rest;
  }
  case BinaryKind::Pow:
    if constexpr (kIsInteger)
      return static_cast<T>(std::clamp(std::pow(x, y), -0x1p62, 0x1p62));
    else
      return std::pow(x, y);
  }
  llvm_unreachable("unknown binary kind");
}

template <typename T>
static void combineRows(BinaryKind kind, const StridedLoop &loop,
                        const Tensor &lhs, const Tensor &rhs,
                        const Tensor &result) {
  loop.forEachRow([&](ShapeRef offsets) {
    T *out = result.getData<T>() + offsets[0];
    const T *a = lhs.getData<T>() + offsets[1];
    const T *b = rhs.getData<T>() + offsets[2];
    for (int64_t i = 0; i < loop.getRowLength(); ++i)
      out[i] = combineScalars(kind, a[i * loop.getRowStride(1)],
                              b[i * loop.getRowStride(2)]);
  });
}

double applyBinary(BinaryKind kind, double lhs, double rhs) {
  return combineScalars(kind, lhs, rhs);
}

Error applyBinary(BinaryKind kind, const Tensor &lhs, const Tensor &rhs,
                  const Tensor &result, Clamp clamp) {
  StridedLoop loop(result.getShape(),
                   {result.getDesc().getStrides(),
                    lhs.getDesc().getBroadcastStrides(result.getRank()),
                    rhs.getDesc().getBroadcastStrides(result.getRank())});
  if (result.getElementType() == ElementType::F64) {
    combineRows<double>(kind, loop, lhs, rhs, result);
  } else if (result.getElementType() == ElementType::I64) {
    if (llvm::is_contained({BinaryKind::Div, BinaryKind::Mod, BinaryKind::Rem},
                           kind) &&
        llvm::is_contained(rhs.getValues<int64_t>(), 0))
      return makeError("integer division by zero");
    combineRows<int64_t>(kind, loop, lhs, rhs, result);
  } else if (HWY_DYNAMIC_DISPATCH(combineVectors)(kind, loop, lhs, rhs, result,
                                                  clamp)) {
    return Error::success();
  } else if (result.getElementType() == ElementType::I32) {
    combineRows<int32_t>(kind, loop, lhs, rhs, result);
  } else {
    combineRows<float>(kind, loop, lhs, rhs, result);
    applyClamp(result.getData<float>(), result.getData<float>(),
               result.getNumElements(), clamp);
  }
  return Error::success();
}

} // namespace quantopt
#endif
