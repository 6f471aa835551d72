//===- Scan.cpp - Loops that gather statistics ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Scan.h"

#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Scan.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

/// Few enough rows for the prefetcher to follow, and for accurate sums.
constexpr size_t kRowsAtOnce = 16;

/// Adds `values[rows][width]` to the first `width` columns of `summary`.
static void scanRows(const float *values, size_t rows, size_t width,
                     ChannelSummary &summary) {
  float *mins = summary.min.data();
  float *maxes = summary.max.data();
  float *sums = summary.sum.data();
  float *allSquares = summary.sumOfSquares.data();
  for (size_t first = 0; first < rows; first += kRowsAtOnce) {
    size_t end = std::min(rows, first + kRowsAtOnce);
    forEachVector(width, [=](auto d, size_t i) HWY_ATTR {
      auto min = hn::LoadU(d, mins + i);
      auto max = hn::LoadU(d, maxes + i);
      auto sum = hn::Zero(d);
      auto squares = hn::Zero(d);
      for (size_t row = first; row < end; ++row) {
        auto x = hn::LoadU(d, values + row * width + i);
        min = hn::Min(min, x);
        max = hn::Max(max, x);
        sum = hn::Add(sum, x);
        squares = hn::MulAdd(x, x, squares);
      }
      hn::StoreU(min, d, mins + i);
      hn::StoreU(max, d, maxes + i);
      hn::StoreU(hn::Add(sum, hn::LoadU(d, sums + i)), d, sums + i);
      hn::StoreU(hn::Add(squares, hn::LoadU(d, allSquares + i)), d,
                 allSquares + i);
    });
  }
}

static size_t listOutliers(const float *values, size_t rows, size_t width,
                           const float *lows, const float *highs,
                           uint32_t *positions) {
  size_t count = 0;
  for (size_t first = 0; first < rows; first += kRowsAtOnce) {
    size_t end = std::min(rows, first + kRowsAtOnce);
    forEachVector(width, [&](auto d, size_t i) HWY_ATTR {
      const hn::RebindToSigned<decltype(d)> words;
      const auto zero = hn::Zero(words);
      const auto low = hn::LoadU(d, lows + i);
      const auto high = hn::LoadU(d, highs + i);
      // Outliers are rare, so each lane first gathers a bit for each row.
      auto marks = zero;
      auto bit = hn::Set(words, 1);
      for (size_t row = first; row < end; ++row, bit = hn::Add(bit, bit)) {
        auto x = hn::LoadU(d, values + row * width + i);
        auto isOutside = hn::Or(hn::Lt(x, low), hn::Gt(x, high));
        marks = hn::Or(
            marks, hn::IfThenElseZero(hn::RebindMask(words, isOutside), bit));
      }
      const auto top =
          hn::Add(hn::Iota(words, 0),
                  hn::Set(words, static_cast<int32_t>(first * width + i)));
      for (auto left = hn::Ne(marks, zero); !hn::AllFalse(words, left);
           left = hn::Ne(marks, zero)) {
        // As a float, a power of two has its logarithm in the exponent.
        auto lowest = hn::And(marks, hn::Neg(marks));
        auto row = hn::Sub(
            hn::ShiftRight<23>(hn::BitCast(words, hn::ConvertTo(d, lowest))),
            hn::Set(words, 127));
        auto own = hn::Add(
            top, hn::Mul(row, hn::Set(words, static_cast<int32_t>(width))));
        hn::StoreU(hn::Compress(own, left), words,
                   reinterpret_cast<int32_t *>(positions) + count);
        count += hn::CountTrue(words, left);
        marks = hn::Xor(marks, lowest);
      }
    });
  }
  return count;
}

static size_t packBits(const float *values, size_t count, uint32_t *bits) {
  size_t packed = 0;
  forEachVector(count, [&](auto d, size_t i) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(d)> words;
    auto x = hn::BitCast(words, hn::LoadU(d, values + i));
    auto keep = hn::Ne(hn::ShiftLeft<1>(x), hn::Zero(words));
    // `CompressStore` straight to memory is very slow on AMD's AVX-512.
    hn::StoreU(hn::Compress(x, keep), words, bits + packed);
    packed += hn::CountTrue(words, keep);
  });
  return packed;
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(scanRows);
HWY_EXPORT(packBits);
HWY_EXPORT(listOutliers);

ChannelSummary::ChannelSummary(size_t channels)
    : min(channels, std::numeric_limits<float>::infinity()),
      max(channels, -std::numeric_limits<float>::infinity()), sum(channels),
      sumOfSquares(channels) {}

/// Scans `count` values as rows of `width`, of which the last may be short.
static ChannelSummary scanColumns(const float *values, size_t count,
                                  size_t width) {
  ChannelSummary columns(width);
  HWY_DYNAMIC_DISPATCH(scanRows)(values, count / width, width, columns);
  size_t rest = count % width;
  HWY_DYNAMIC_DISPATCH(scanRows)(values + count - rest, 1, rest, columns);
  return columns;
}

static void mergeColumn(const ChannelSummary &from, size_t column,
                        ChannelSummary &into, size_t channel) {
  into.min[channel] = std::min(into.min[channel], from.min[column]);
  into.max[channel] = std::max(into.max[channel], from.max[column]);
  into.sum[channel] += from.sum[column];
  into.sumOfSquares[channel] += from.sumOfSquares[column];
}

ChannelSummary summarizeChannels(const float *values, AxisSplit split) {
  constexpr size_t kLanes = 16;
  size_t channels = split.extent;
  size_t count = split.outer * split.extent * split.inner;
  ChannelSummary summary(channels);
  if (count == 0)
    return summary;

  if (split.inner == 1) {
    // Several pixels make one row, so that few channels still fill vectors.
    size_t width = std::min(count, std::lcm(channels, kLanes));
    ChannelSummary columns = scanColumns(values, count, width);
    if (width == channels)
      return columns;
    for (size_t column = 0; column < width; ++column)
      mergeColumn(columns, column, summary, column % channels);
    return summary;
  }

  size_t length = split.inner;
  size_t width = std::min(length, 4 * kLanes);
  for (size_t plane = 0; plane * length < count; ++plane) {
    ChannelSummary columns =
        scanColumns(values + plane * length, length, width);
    for (size_t column = 0; column < width; ++column)
      mergeColumn(columns, column, summary, plane % channels);
  }
  return summary;
}

size_t findOutliers(const float *values, size_t rows, size_t width,
                    const float *lows, const float *highs,
                    uint32_t *positions) {
  return HWY_DYNAMIC_DISPATCH(listOutliers)(values, rows, width, lows, highs,
                                            positions);
}

size_t packNonZero(const float *values, size_t count, uint32_t *bits) {
  return HWY_DYNAMIC_DISPATCH(packBits)(values, count, bits);
}

} // namespace quantopt
#endif
