//===- IntegerGemm.cpp - Exact products of integer matrices ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "IntegerGemm.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "IntegerGemm.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

/// Accumulates `kRowBlock` rows by two vectors of columns in registers.
/// `step(k, row, column, sum)` adds the products at depth `k`.
template <size_t DepthStep, typename Accumulator, typename D, typename Step,
          typename Finish>
HWY_INLINE void multiplyBlocks(D d, size_t rows, size_t depth, Accumulator zero,
                               Step step, Finish finish, hn::TFromD<D> *sums) {
  const size_t lanes = hn::Lanes(d);
  for (size_t row = 0; row < rows; row += kRowBlock) {
    for (size_t column = 0; column < kPanelWidth; column += 2 * lanes) {
      Accumulator block[2 * kRowBlock];
      for (Accumulator &sum : block)
        sum = zero;
      for (size_t k = 0; k < depth; k += DepthStep) {
#pragma GCC unroll 12
        for (size_t i = 0; i < 2 * kRowBlock; ++i)
          step(k, row + i / 2, column + i % 2 * lanes, block[i]);
      }
#pragma GCC unroll 12
      for (size_t i = 0; i < 2 * kRowBlock; ++i)
        hn::StoreU(finish(block[i]), d,
                   sums + (row + i / 2) * kPanelWidth + column + i % 2 * lanes);
    }
  }
}

static void multiplyNarrowPanel(const int16_t *lhs, const int16_t *panel,
                                size_t rows, size_t depth, int32_t *sums) {
#if HWY_TARGET == HWY_SCALAR
  // One lane cannot hold a pair.
  std::fill_n(sums, rows * kPanelWidth, 0);
  for (size_t row = 0; row < rows; ++row)
    for (size_t k = 0; k < depth; ++k)
      for (size_t column = 0; column < kPanelWidth; ++column)
        sums[row * kPanelWidth + column] +=
            lhs[row * depth + k] *
            panel[(k / 2 * kPanelWidth + column) * 2 + k % 2];
#else
  using D = hn::CappedTag<int32_t, kPanelWidth / 2>;
  using Pairs = hn::Repartition<int16_t, D>;
  struct Halves {
    hn::Vec<D> first, second;
  };
  multiplyBlocks<2>(
      D(), rows, depth, Halves{hn::Zero(D()), hn::Zero(D())},
      [=](size_t k, size_t row, size_t column, Halves &sum) HWY_ATTR {
        int32_t pair = 0;
        std::memcpy(&pair, lhs + row * depth + k, sizeof(pair));
        sum.first = hn::ReorderWidenMulAccumulate(
            D(), hn::BitCast(Pairs(), hn::Set(D(), pair)),
            hn::LoadU(Pairs(), panel + k * kPanelWidth + column * 2), sum.first,
            sum.second);
      },
      [](const Halves &sum) HWY_ATTR {
        return hn::RearrangeToOddPlusEven(sum.first, sum.second);
      },
      sums);
#endif
}

static void multiplyWidePanel(const double *lhs, const double *panel,
                              size_t rows, size_t depth, double *sums) {
  using D = hn::CappedTag<double, kPanelWidth / 2>;
  multiplyBlocks<1>(
      D(), rows, depth, hn::Zero(D()),
      [=](size_t k, size_t row, size_t column, hn::Vec<D> &sum) HWY_ATTR {
        sum = hn::MulAdd(hn::Set(D(), lhs[row * depth + k]),
                         hn::LoadU(D(), panel + k * kPanelWidth + column), sum);
      },
      [](hn::Vec<D> sum) HWY_ATTR { return sum; }, sums);
}

static void multiplyNarrowRows(const int16_t *const *lhs,
                               const int16_t *const *rhs, size_t count,
                               size_t length, int32_t *sums) {
  forEachVector<int32_t>(length, [=](auto d, size_t i) HWY_ATTR {
    const hn::Rebind<int16_t, decltype(d)> narrow;
    auto sum = hn::Zero(d);
    for (size_t t = 0; t < count; ++t)
      sum = hn::Add(sum,
                    hn::Mul(hn::PromoteTo(d, hn::LoadU(narrow, lhs[t] + i)),
                            hn::PromoteTo(d, hn::LoadU(narrow, rhs[t] + i))));
    hn::StoreU(sum, d, sums + i);
  });
}

static void multiplyWideRows(const double *const *lhs, const double *const *rhs,
                             size_t count, size_t length, double *sums) {
  forEachVector<double>(length, [=](auto d, size_t i) HWY_ATTR {
    auto sum = hn::Zero(d);
    for (size_t t = 0; t < count; ++t)
      sum = hn::MulAdd(hn::LoadU(d, lhs[t] + i), hn::LoadU(d, rhs[t] + i), sum);
    hn::StoreU(sum, d, sums + i);
  });
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(multiplyNarrowPanel);
HWY_EXPORT(multiplyWidePanel);
HWY_EXPORT(multiplyNarrowRows);
HWY_EXPORT(multiplyWideRows);

void multiplyPanel(const int16_t *lhs, const int16_t *panel, size_t rows,
                   size_t depth, int32_t *sums) {
  HWY_DYNAMIC_DISPATCH(multiplyNarrowPanel)(lhs, panel, rows, depth, sums);
}
void multiplyPanel(const double *lhs, const double *panel, size_t rows,
                   size_t depth, double *sums) {
  HWY_DYNAMIC_DISPATCH(multiplyWidePanel)(lhs, panel, rows, depth, sums);
}
void multiplyRows(const int16_t *const *lhs, const int16_t *const *rhs,
                  size_t count, size_t length, int32_t *sums) {
  HWY_DYNAMIC_DISPATCH(multiplyNarrowRows)(lhs, rhs, count, length, sums);
}
void multiplyRows(const double *const *lhs, const double *const *rhs,
                  size_t count, size_t length, double *sums) {
  HWY_DYNAMIC_DISPATCH(multiplyWideRows)(lhs, rhs, count, length, sums);
}

} // namespace quantopt
#endif
