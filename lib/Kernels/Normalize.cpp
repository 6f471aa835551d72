//===- Normalize.cpp - Layer normalization --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Normalize.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Normalize.cpp"
#include <hwy/foreach_target.h>

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

/// Returns the sum of `(x - center)^Power`. Blocks keep long rows accurate.
template <int Power>
static double sumAround(const float *row, size_t length, float center) {
  constexpr size_t kBlock = 1024;
  const hn::ScalableTag<float> d;
  double total = 0;
  size_t i = 0;
  while (i + hn::Lanes(d) <= length) {
    auto sum = hn::Zero(d);
    for (size_t end = std::min(length, i + kBlock); i + hn::Lanes(d) <= end;
         i += hn::Lanes(d)) {
      auto x = hn::Sub(hn::LoadU(d, row + i), hn::Set(d, center));
      sum = Power == 1 ? hn::Add(sum, x) : hn::MulAdd(x, x, sum);
    }
    total += hn::GetLane(hn::SumOfLanes(d, sum));
  }
  for (; i < length; ++i)
    total += std::pow(double(row[i] - center), Power);
  return total;
}

static void normalizeRow(const float *in, float *out, size_t length,
                         float epsilon, bool centers) {
  auto count = static_cast<double>(length);
  auto mean =
      static_cast<float>(centers ? sumAround<1>(in, length, 0) / count : 0);
  auto factor = static_cast<float>(
      1 / std::sqrt(sumAround<2>(in, length, mean) / count + epsilon));
  forEachVector(length, [=](auto d, size_t i) HWY_ATTR {
    auto x = hn::Sub(hn::LoadU(d, in + i), hn::Set(d, mean));
    hn::StoreU(hn::Mul(x, hn::Set(d, factor)), d, out + i);
  });
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(normalizeRow);

void normalizeRows(const Tensor &input, int64_t length, float epsilon,
                   bool centers, const Tensor &output) {
  for (int64_t at = 0, end = input.getNumElements(); at < end; at += length)
    HWY_DYNAMIC_DISPATCH(normalizeRow)(input.getData<float>() + at,
                                       output.getData<float>() + at, length,
                                       epsilon, centers);
}

} // namespace quantopt
#endif
