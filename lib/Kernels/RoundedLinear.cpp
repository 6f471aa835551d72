//===- RoundedLinear.cpp - Float products on 16-bit integers --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/RoundedLinear.h"

#include "DirectConv.h"
#include "quantopt/Kernels/Scan.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "RoundedLinear.cpp"
#include <hwy/foreach_target.h> // Must precede the other Highway headers.

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

/// Each row and column is scaled to this Euclidean length. Each element then
/// fits 16 bits, and by the Cauchy-Schwarz inequality each sum fits 32.
constexpr float kLength = 32000;

/// Returns 0 for a vector that is not finite, or is too small to square.
static float chooseStep(float sumOfSquares) {
  return sumOfSquares > 1e-25F && std::isfinite(sumOfSquares)
             ? std::sqrt(sumOfSquares) / kLength
             : 0;
}

/// Returns the sum of the squares of what `load(d, i)` gives for `count` lanes.
template <typename Load>
HWY_INLINE float sumSquares(size_t count, Load load) {
  const hn::ScalableTag<float> d;
  const size_t lanes = hn::Lanes(d);
  auto even = hn::Zero(d);
  auto odd = hn::Zero(d);
  size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    auto x = load(d, i);
    auto y = load(d, i + lanes);
    even = hn::MulAdd(x, x, even);
    odd = hn::MulAdd(y, y, odd);
  }
  float sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
  forEachVector(count - i, [&](auto rest, size_t at) HWY_ATTR {
    auto x = load(rest, i + at);
    sum += hn::GetLane(hn::SumOfLanes(rest, hn::Mul(x, x)));
  });
  return sum;
}

/// Writes `from` times what `getFactor(d, i)` gives, rounded.
template <typename GetFactor>
HWY_INLINE void roundScaled(const float *from, size_t count, int16_t *to,
                            GetFactor getFactor) {
  forEachVector(count, [=](auto d, size_t i) HWY_ATTR {
    const hn::Rebind<int16_t, decltype(d)> narrow;
    auto scaled = hn::Mul(hn::LoadU(d, from + i), getFactor(d, i));
    hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(scaled)), narrow, to + i);
  });
}

/// Rounds a row to 16 bits, and returns its scale.
static float roundRow(const float *row, size_t count, int16_t *rounded) {
  float step = chooseStep(sumSquares(
      count, [=](auto d, size_t i) HWY_ATTR { return hn::LoadU(d, row + i); }));
  if (step == 0)
    std::fill_n(rounded, count, 0);
  else
    roundScaled(row, count, rounded,
                [=](auto d, size_t) HWY_ATTR { return hn::Set(d, 1 / step); });
  return step;
}

static void roundColumns(const float *matrix, int64_t rows, int64_t columns,
                         int16_t *rounded, float *steps) {
  std::vector<float> factors =
      summarizeChannels(matrix, {rows, columns}).sumOfSquares;
  for (int64_t column = 0; column < columns; ++column) {
    steps[column] = chooseStep(factors[column]);
    factors[column] = steps[column] == 0 ? 0 : 1 / steps[column];
  }
  for (int64_t row = 0; row < rows; ++row)
    roundScaled(matrix + row * columns, columns, rounded + row * columns,
                [all = factors.data()](auto d, size_t i)
                    HWY_ATTR { return hn::LoadU(d, all + i); });
}

/// Turns sums into floats. Returns whether they exceed the rounding noise by
/// `kLeastSqnr`.
static bool finishRow(const int32_t *sums, size_t count, float step,
                      const float *steps, const float *bias, Clamp clamp,
                      float *result) {
  float power = sumSquares(count, [=](auto d, size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> ints;
    auto sum = hn::ConvertTo(d, hn::LoadU(ints, sums + i));
    auto real =
        hn::MulAdd(hn::Mul(sum, hn::Set(d, step)), hn::LoadU(d, steps + i),
                   bias ? hn::LoadU(d, bias + i) : hn::Zero(d));
    hn::StoreU(clampVector(d, real, clamp.min, clamp.max), d, result + i);
    return sum;
  });
  // Rounding either factor adds noise of a twelfth of the other's squared
  // length.
  static const float kLeastPower =
      kLength * kLength / 6 * std::pow(10.0F, RoundedLinear::kLeastSqnr / 10);
  return power >= kLeastPower * static_cast<float>(count);
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(roundRow);
HWY_EXPORT(roundColumns);
HWY_EXPORT(finishRow);

bool RoundedLinear::pays(int64_t depth, int64_t columns) {
  // Each row is converted on its way in and out.
  constexpr int64_t kLeastReuse = 96;
  return multipliesPairsFaster() && depth % 2 == 0 &&
         depth * columns >= kLeastReuse * (depth + columns);
}

/// Packs a matrix that is in the order of `weights`.
template <typename Arithmetic, typename T>
static Tensor packMatrix(const T *matrix, int64_t depth, int64_t columns,
                         bool isDepthMajor) {
  DirectConv<Arithmetic> conv({1, depth, columns, 1, {}, isDepthMajor});
  Tensor packed(
      {getElementTypeOf<T>(), {static_cast<int64_t>(conv.getPackedSize())}});
  conv.pack(matrix, {}, packed.getData<T>());
  return packed;
}

void RoundedLinear::pack() {
  Tensor weights = readWeights();
  const float *values = weights.getData<float>();
  if (!std::isfinite(
          summarizeChannels(values, {depth * columns}).sumOfSquares[0]))
    return;
  Tensor plain({ElementType::I16, {depth * columns}});
  steps.resize(columns);
  if (isDepthMajor)
    HWY_DYNAMIC_DISPATCH(roundColumns)(values, depth, columns,
                                       plain.getData<int16_t>(), steps.data());
  else
    for (int64_t column = 0; column < columns; ++column)
      steps[column] = HWY_DYNAMIC_DISPATCH(roundRow)(
          values + column * depth, depth,
          plain.getData<int16_t>() + column * depth);
  for (int64_t column = 0; column < columns; ++column)
    for (int64_t k = 0; steps[column] == 0 && k < depth; ++k)
      if (values[isDepthMajor ? k * columns + column : column * depth + k] != 0)
        return;
  rounded = packMatrix<NarrowArithmetic>(plain.getData<int16_t>(), depth,
                                         columns, isDepthMajor);
}

const float *RoundedLinear::getExactWeights() const {
  std::call_once(exactOnce, [&] {
    exact = packMatrix<FloatArithmetic>(readWeights().getData<float>(), depth,
                                        columns, isDepthMajor);
  });
  return exact.getData<float>();
}

void RoundedLinear::runRows(const float *input, int64_t rows, const float *bias,
                            Clamp clamp, float *output) const {
  Segment whole{0, depth};
  auto width = static_cast<size_t>(columns);
  SmallVector<int64_t, 256> starts;
  for (int64_t row = 0; row < rows; ++row)
    starts.push_back(row * depth);

  SmallVector<bool, 256> isDone(rows, false);
  if (rounded) {
    thread_local std::vector<int16_t> narrow;
    narrow.resize(std::max<size_t>(narrow.size(), rows * depth));
    auto rowSteps = llvm::map_to_vector<256>(starts, [&](int64_t start) {
      return HWY_DYNAMIC_DISPATCH(roundRow)(input + start, depth,
                                            &narrow[start]);
    });
    // The sums are written into the output, and converted in place.
    auto *sums = reinterpret_cast<int32_t *>(output);
    multiply(Product<NarrowArithmetic>{narrow.data(), starts, whole,
                                       rounded.getData<int16_t>(), width,
                                       nullptr, sums, width});
    for (int64_t row = 0; row < rows; ++row)
      isDone[row] = HWY_DYNAMIC_DISPATCH(finishRow)(
          sums + row * columns, columns, rowSteps[row], steps.data(), bias,
          clamp, output + row * columns);
  }

  SmallVector<int64_t> left;
  for (int64_t row = 0; row < rows; ++row)
    if (!isDone[row])
      left.push_back(starts[row]);
  if (left.empty())
    return;
  std::vector<float> results(left.size() * columns);
  multiply(Product<FloatArithmetic>{input, left, whole, getExactWeights(),
                                    width, bias, results.data(), width, clamp});
  for (auto [index, start] : llvm::enumerate(left))
    std::copy_n(&results[index * columns], columns,
                output + start / depth * columns);
}

void RoundedLinear::run(const float *input, int64_t rows, const float *bias,
                        Clamp clamp, float *output) const {
  // Each band reads all weights again, and its sums should stay in a cache.
  constexpr int64_t kMaxBandRows = 240;
  shareRange(rows, depth * columns / kProductsPerCopy,
             [&](int64_t first, int64_t end) {
               int64_t numBands =
                   llvm::divideCeilSigned(end - first, kMaxBandRows);
               for (; first < end; --numBands) {
                 int64_t count = (end - first) / numBands;
                 runRows(input + first * depth, count, bias, clamp,
                         output + first * columns);
                 first += count;
               }
             });
}

} // namespace quantopt
#endif
