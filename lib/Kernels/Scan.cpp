//===- Scan.cpp - Loops that gather statistics ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Scan.h"

#include "quantopt/Support/Parallel.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Scan.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

/// This many rows are few enough for the prefetcher, and for accurate sums.
constexpr size_t kRowsAtOnce = 16;

/// Calls `visit(first, count)` for groups of rows. The count of a full group is
/// a constant, so that its loop unrolls.
template <typename Visit>
HWY_INLINE void forEachGroup(size_t rows, Visit visit) {
  size_t first = 0;
  for (; first + kRowsAtOnce <= rows; first += kRowsAtOnce)
    visit(first, std::integral_constant<size_t, kRowsAtOnce>());
  if (first < rows)
    visit(first, rows - first);
}

/// Adds `values[rows][width]` to the first `width` columns of `summary`.
static void scanRows(const float *values, size_t rows, size_t width,
                     ChannelSummary &summary) {
  float *mins = summary.min.data();
  float *maxes = summary.max.data();
  float *sums = summary.sum.data();
  float *allSquares = summary.sumOfSquares.data();
  forEachGroup(rows, [&](size_t first, auto numRows) HWY_ATTR {
    const float *group = values + first * width;
    forEachVector(width, [=](auto d, size_t i) HWY_ATTR {
      auto min = hn::LoadU(d, group + i);
      auto max = min;
      auto sum = min;
      auto squares = hn::Mul(min, min);
      for (size_t row = 1; row < numRows; ++row) {
        auto x = hn::LoadU(d, group + row * width + i);
        min = hn::Min(min, x);
        max = hn::Max(max, x);
        sum = hn::Add(sum, x);
        squares = hn::MulAdd(x, x, squares);
      }
      hn::StoreU(hn::Min(hn::LoadU(d, mins + i), min), d, mins + i);
      hn::StoreU(hn::Max(hn::LoadU(d, maxes + i), max), d, maxes + i);
      hn::StoreU(hn::Add(sum, hn::LoadU(d, sums + i)), d, sums + i);
      hn::StoreU(hn::Add(squares, hn::LoadU(d, allSquares + i)), d,
                 allSquares + i);
    });
  });
}

/// Joins the lanes that `load(d, i)` gives for `count` elements with `join`, to
/// which zero must be neutral. `joinLanes` does that within one vector.
template <typename Load, typename Join, typename JoinLanes>
HWY_INLINE float reduce(size_t count, Load load, Join join,
                        JoinLanes joinLanes) {
  const hn::ScalableTag<float> d;
  const hn::CappedTag<float, 1> one;
  auto lanes = hn::Zero(d);
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d))
    lanes = join(lanes, load(d, i));
  auto total = hn::Set(one, i == 0 ? 0 : hn::GetLane(joinLanes(d, lanes)));
  for (; i < count; ++i)
    total = join(total, load(one, i));
  return hn::GetLane(total);
}

HWY_INLINE auto loadProducts(const float *lhs, const float *rhs) {
  return [=](auto d, size_t i) HWY_ATTR {
    return hn::Mul(hn::LoadU(d, lhs + i), hn::LoadU(d, rhs + i));
  };
}

static float addProducts(const float *lhs, const float *rhs, size_t count) {
  return reduce(
      count, loadProducts(lhs, rhs),
      [](auto x, auto y) HWY_ATTR { return hn::Add(x, y); },
      [](auto d, auto x) HWY_ATTR { return hn::SumOfLanes(d, x); });
}

static void listLargestProducts(ArrayRef<float> matrix, ArrayRef<float> factors,
                                size_t blockSize, float *largest) {
  for (size_t row = 0; row < matrix.size(); row += factors.size())
    for (size_t first = 0; first < factors.size(); first += blockSize)
      *largest++ = reduce(
          std::min(blockSize, factors.size() - first),
          loadProducts(&matrix[row + first], &factors[first]),
          [](auto x, auto y) HWY_ATTR { return hn::Max(x, y); },
          [](auto d, auto x) HWY_ATTR { return hn::MaxOfLanes(d, x); });
}

static size_t listOutliers(const float *values, size_t rows, size_t width,
                           const float *lows, const float *highs,
                           uint32_t *positions) {
  size_t count = 0;
  forEachGroup(rows, [&](size_t first, auto numRows) HWY_ATTR {
    const float *group = values + first * width;
    forEachVector(width, [&](auto d, size_t i) HWY_ATTR {
      const hn::RebindToSigned<decltype(d)> words;
      const auto zero = hn::Zero(words);
      const auto low = hn::LoadU(d, lows + i);
      const auto high = hn::LoadU(d, highs + i);
      // Outliers are rare, so each lane first gathers a bit for each row.
      auto marks = zero;
      for (size_t row = 0; row < numRows; ++row) {
        auto x = hn::LoadU(d, group + row * width + i);
        auto bit = hn::Set(words, 1 << row);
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
  });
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
HWY_EXPORT(addProducts);
HWY_EXPORT(listLargestProducts);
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

/// Does `scanColumns` in parts that threads share. The parts have a fixed size,
/// so the sums do not depend on the number of threads.
static ChannelSummary scanColumnsInParts(const float *values, size_t count,
                                         size_t width) {
  size_t size = width * std::max<size_t>((1 << 18) / width, 256);
  if (count <= size)
    return scanColumns(values, count, width);
  std::vector parts(llvm::divideCeil(count, size), ChannelSummary(0));
  shareRange(std::ssize(parts), static_cast<int64_t>(size),
             [&](size_t part, size_t end) {
               for (; part < end; ++part)
                 parts[part] =
                     scanColumns(values + part * size,
                                 std::min(size, count - part * size), width);
             });
  for (const ChannelSummary &part : llvm::drop_begin(parts))
    for (size_t column = 0; column < width; ++column)
      mergeColumn(part, column, parts.front(), column);
  return std::move(parts.front());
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
    ChannelSummary columns = scanColumnsInParts(values, count, width);
    if (width == channels)
      return columns;
    for (size_t column = 0; column < width; ++column)
      mergeColumn(columns, column, summary, column % channels);
    return summary;
  }

  size_t length = split.inner;
  size_t width = std::min(length, 4 * kLanes);
  shareRange(
      split.extent, split.outer * split.inner, [&](size_t c, size_t end) {
        for (; c < end; ++c)
          for (size_t at = c * length; at < count; at += channels * length) {
            ChannelSummary columns =
                scanColumnsInParts(values + at, length, width);
            for (size_t column = 0; column < width; ++column)
              mergeColumn(columns, column, summary, c);
          }
      });
  return summary;
}

float sumProducts(ArrayRef<float> lhs, ArrayRef<float> rhs) {
  return HWY_DYNAMIC_DISPATCH(addProducts)(lhs.data(), rhs.data(), lhs.size());
}

std::vector<float> findLargestProducts(ArrayRef<float> matrix,
                                       ArrayRef<float> factors,
                                       size_t blockSize) {
  std::vector<float> largest(matrix.size() / factors.size() *
                             llvm::divideCeil(factors.size(), blockSize));
  HWY_DYNAMIC_DISPATCH(listLargestProducts)(matrix, factors, blockSize,
                                            largest.data());
  return largest;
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
