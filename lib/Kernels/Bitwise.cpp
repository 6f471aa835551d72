//===- Bitwise.cpp - Shifts and logic on integers -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Indexing.h"
#include "quantopt/Support/StridedLoop.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Bitwise.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include <hwy/highway.h>

// The compiler vectorises these loops, once for each target.
HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

template <typename T>
HWY_INLINE T combineBits(BitOperation kind, T x, T y) {
  auto bits = static_cast<std::make_unsigned_t<T>>(x);
  int amount = static_cast<int>(y & (8 * sizeof(T) - 1));
  switch (kind) {
  case BitOperation::And:
    return x & y;
  case BitOperation::Or:
    return x | y;
  case BitOperation::Xor:
    return x ^ y;
  case BitOperation::ShiftLeft:
    return static_cast<T>(bits << amount);
  case BitOperation::ShiftRight:
    return static_cast<T>(x >> amount);
  case BitOperation::RoundRight:
    return static_cast<T>((x >> amount) + (bits << 1 >> amount & 1));
  case BitOperation::ShiftRightUnsigned:
    return static_cast<T>(bits >> amount);
  }
  llvm_unreachable("unknown operation");
}

/// `kind` and the steps may be compile-time constants, which specialise the
/// loop.
template <typename T, typename Kind, typename LhsStep, typename RhsStep>
HWY_INLINE void combineRow(Kind kind, const T *lhs, LhsStep lhsStep,
                           const T *rhs, RhsStep rhsStep,
                           T *HWY_RESTRICT result, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    result[i] = combineBits<T>(kind, lhs[i * lhsStep], rhs[i * rhsStep]);
}

template <typename T, typename Kind>
static void combineRows(Kind kind, const StridedLoop &loop, const Tensor &lhs,
                        const Tensor &rhs, const Tensor &result) {
  using One = std::integral_constant<int, 1>;
  using Zero = std::integral_constant<int, 0>;
  loop.forEachRow([&](ShapeRef offsets) HWY_ATTR {
    auto run = [&](auto lhsStep, auto rhsStep) HWY_ATTR {
      combineRow(kind, lhs.getData<T>() + offsets[1], lhsStep,
                 rhs.getData<T>() + offsets[2], rhsStep,
                 result.getData<T>() + offsets[0], loop.getRowLength());
    };
    std::pair steps(loop.getRowStride(1), loop.getRowStride(2));
    if constexpr (!std::is_same_v<Kind, BitOperation>)
      if (steps.first == 1 && steps.second <= 1)
        return steps.second == 1 ? run(One(), One()) : run(One(), Zero());
    run(steps.first, steps.second);
  });
}

static void combineTensors(BitOperation kind, const StridedLoop &loop,
                           const Tensor &lhs, const Tensor &rhs,
                           const Tensor &result) {
  // The integer forms of softmax and layer norm use these four heavily, so each
  // gets a loop of its own.
  auto tryAs = [&]<BitOperation... Kinds>() {
    return (
        (kind == Kinds &&
         (combineRows<int32_t>(std::integral_constant<BitOperation, Kinds>(),
                               loop, lhs, rhs, result),
          true)) ||
        ...);
  };
  using enum BitOperation;
  if (result.getElementType() == ElementType::I32 &&
      tryAs.template operator()<And, ShiftLeft, ShiftRight, RoundRight>())
    return;
  dispatch(result.getElementType(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T> && std::is_signed_v<T>)
      combineRows<T>(kind, loop, lhs, rhs, result);
  });
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(combineTensors);

void applyBitwise(BitOperation kind, const Tensor &lhs, const Tensor &rhs,
                  const Tensor &result) {
  StridedLoop loop(result.getShape(),
                   {result.getDesc().getStrides(),
                    lhs.getDesc().getBroadcastStrides(result.getRank()),
                    rhs.getDesc().getBroadcastStrides(result.getRank())});
  HWY_DYNAMIC_DISPATCH(combineTensors)(kind, loop, lhs, rhs, result);
}

} // namespace quantopt
#endif
