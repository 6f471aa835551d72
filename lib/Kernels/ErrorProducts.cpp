//===- ErrorProducts.cpp - Rounding errors times gradients ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/ErrorProducts.h"

#include "quantopt/Support/Parallel.h"
#include "llvm/Support/MathExtras.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ErrorProducts.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

static void addRowProducts(const float *exact, const float *rounded,
                           const float *slopes, size_t count, float *sums) {
  forEachVector(count, [=](auto d, size_t i) HWY_ATTR {
    auto error = hn::Sub(hn::LoadU(d, rounded + i), hn::LoadU(d, exact + i));
    error = hn::IfThenElseZero(hn::IsFinite(error), error);
    hn::StoreU(
        hn::MulAdd(error, hn::LoadU(d, slopes + i), hn::LoadU(d, sums + i)), d,
        sums + i);
  });
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(addRowProducts);

void addErrorProducts(const Tensor &exact, const Tensor &rounded,
                      ArrayRef<Tensor> slopes,
                      std::vector<std::vector<float>> &sums) {
  size_t count = exact.getNumElements();
  size_t width =
      exact.getRank() == 0
          ? 1
          : exact.getShape()[exact.getDesc().getMemoryOrder().back()];
  // Several rows run as one, so that few columns still fill vectors.
  constexpr size_t kLeastSpan = 512;
  size_t span = width * llvm::divideCeil(kLeastSpan, width);
  sums.resize(slopes.size());
  shareRange(
      std::ssize(slopes), exact.getNumElements(),
      [&](size_t first, size_t end) {
        std::vector<float> partial((end - first) * span);
        for (size_t at = 0; at < count; at += span)
          for (size_t index = first; index < end; ++index)
            HWY_DYNAMIC_DISPATCH(addRowProducts)(
                exact.getData<float>() + at, rounded.getData<float>() + at,
                slopes[index].getData<float>() + at, std::min(span, count - at),
                &partial[(index - first) * span]);
        for (size_t index = first; index < end; ++index) {
          sums[index].resize(std::max(sums[index].size(), width));
          for (size_t i = 0; i < span; ++i)
            sums[index][i % width] += partial[(index - first) * span + i];
        }
      });
}

} // namespace quantopt
#endif
