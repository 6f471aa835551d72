//===- Gemm.cpp - Matrix products on packed weights -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Gemm.cpp"
#include <hwy/foreach_target.h>

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

static size_t countPanelBytes() {
  // One lane may be a float or a double.
  return 2 * std::max(hn::Lanes(hn::ScalableTag<float>()) * sizeof(float),
                      sizeof(double));
}

template <typename D, typename T>
HWY_INLINE auto loadWidened(D d, const T *from) {
  if constexpr (std::is_same_v<T, int16_t>)
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, D>(), from));
  else
    return hn::LoadU(d, from);
}

template <typename D, typename V>
HWY_INLINE V multiplyAdd(D, V a, V b, V sum) {
  if constexpr (std::is_integral_v<hn::TFromD<D>>)
    return hn::Add(sum, hn::Mul(a, b));
  else
    return hn::MulAdd(a, b, sum);
}

// Highway's own target for VNNI is off by default and needs further CPU
// features, so the AVX-512 target checks for VNNI at run time.
constexpr bool kMayHaveVnni = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3;

static bool hasVnni() {
#if HWY_ARCH_X86
  return kMayHaveVnni && __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

/// Without VNNI a pair takes two instructions, for which AVX-512 has too few
/// ports.
static bool gainsByPairs() {
  return HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR &&
         (!kMayHaveVnni || hasVnni());
}

/// Adds one element, or one interleaved group of them, times a vector of
/// columns.
template <bool Vnni, typename D, typename T, typename W, typename V>
HWY_INLINE V accumulate(D d, const T *lhs, const W *rhs, V sum) {
  if constexpr (std::is_floating_point_v<T>) {
    return hn::MulAdd(hn::Set(d, *lhs), hn::LoadU(d, rhs), sum);
  } else {
#if HWY_TARGET == HWY_SCALAR
    return hn::Add(sum, hn::Set(d, lhs[0] * rhs[0] + lhs[1] * rhs[1]));
#else
    const hn::Repartition<W, D> parts;
    int32_t group = 0;
    std::memcpy(&group, lhs, sizeof(group));
    auto a = hn::BitCast(parts, hn::Set(d, group));
    auto b = hn::LoadU(parts, rhs);
#if HWY_ARCH_X86
    if constexpr (sizeof(T) == 1)
      asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    if constexpr (sizeof(T) != 1 && Vnni)
      asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
    if constexpr (sizeof(T) != 1 && !Vnni) {
      V odd = hn::Zero(d);
      V even = hn::ReorderWidenMulAccumulate(d, a, b, hn::Zero(d), odd);
      sum = hn::Add(sum, hn::RearrangeToOddPlusEven(even, odd));
    }
    return sum;
#endif
  }
}

/// Loads the first `count` lanes, and does not read past them.
template <typename D, typename T>
HWY_INLINE auto loadFirst(D d, const T *from, size_t count) {
#if HWY_TARGET != HWY_AVX3
  if (count == hn::Lanes(d))
    return hn::LoadU(d, from);
  T lanes[HWY_LANES(T)] = {};
  hn::SafeCopyN(count, d, from, lanes);
  return hn::LoadU(d, lanes);
#else
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#endif
}

template <typename V, typename D, typename T>
HWY_INLINE void storeFirst(V value, D d, T *to, size_t count) {
#if HWY_TARGET != HWY_AVX3
  if (count == hn::Lanes(d))
    return hn::StoreU(value, d, to);
  T lanes[HWY_LANES(T)];
  hn::StoreU(value, d, lanes);
  hn::SafeCopyN(count, d, lanes, to);
#else
  hn::BlendedStore(value, hn::FirstN(d, count), d, to);
#endif
}

template <typename D, typename V>
HWY_INLINE V finish(D d, V sum, Clamp clamp) {
  if constexpr (std::is_same_v<hn::TFromD<D>, float>)
    return clampVector(d, sum, clamp.min, clamp.max);
  else
    return sum;
}

// Two sums for each row must fit the registers, of which AVX-512 has 32.
constexpr size_t kTileRows = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 ? 10 : 6;

/// A tile covers a few rows by one or two vectors, over part of the depth.
template <typename Arithmetic>
struct Tile {
  using Operand = typename Arithmetic::Operand;
  using Sum = typename Arithmetic::Sum;

  const Operand *lhs[kTileRows];
  ArrayRef<Segment> segments;
  const typename Arithmetic::Weight *rhs;
  /// The weights at `ahead` are prefetched, and the pointer advances by
  /// `aheadStep` for each step of the depth.
  const char *ahead;
  size_t aheadStep;
  const Sum *initial;
  size_t initialStride;
  Sum *result;
  size_t resultStride;
  /// The result fills this many lanes of the last vector.
  size_t lastLanes;
  Clamp clamp;
};

template <size_t Rows, size_t Vectors, bool Vnni, typename Arithmetic>
HWY_NOINLINE static void multiplyTile(const Tile<Arithmetic> &tile,
                                      size_t width) {
  constexpr size_t kStep = Arithmetic::kInterleave;
  const hn::ScalableTag<typename Arithmetic::Sum> d;
  const size_t lanes = hn::Lanes(d);
  decltype(hn::Zero(d)) sums[Rows * Vectors];
#pragma GCC unroll 20
  for (size_t i = 0; i < Rows * Vectors; ++i) {
    const auto *from =
        tile.initial + i / Vectors * tile.initialStride + i % Vectors * lanes;
    sums[i] = (i + 1) % Vectors ? hn::LoadU(d, from)
                                : loadFirst(d, from, tile.lastLanes);
  }
  const auto *rhs = tile.rhs;
  const char *ahead = tile.ahead;
  for (auto [offset, length] : tile.segments)
    for (int64_t k = offset, end = offset + length; k < end; k += kStep) {
      __builtin_prefetch(ahead, /*write=*/0, /*locality=*/2);
#pragma GCC unroll 20
      for (size_t i = 0; i < Rows * Vectors; ++i)
        sums[i] = accumulate<Vnni>(d, tile.lhs[i / Vectors] + k,
                                   rhs + i % Vectors * lanes * kStep, sums[i]);
      rhs += width * kStep;
      ahead += tile.aheadStep;
    }
  // The stores might alias the tile, so it is read before them.
  const Clamp clamp = tile.clamp;
  const size_t stride = tile.resultStride;
  const size_t lastLanes = tile.lastLanes;
  auto *result = tile.result;
  bool clamps = !clamp.isIdentity();
#pragma GCC unroll 20
  for (size_t i = 0; i < Rows * Vectors; ++i) {
    auto sum = clamps ? finish(d, sums[i], clamp) : sums[i];
    auto *to = result + i / Vectors * stride + i % Vectors * lanes;
    (i + 1) % Vectors ? hn::StoreU(sum, d, to)
                      : storeFirst(sum, d, to, lastLanes);
  }
}

template <size_t Vectors, bool Vnni = false, typename Arithmetic>
HWY_INLINE void multiplyRows(const Tile<Arithmetic> &tile, size_t rows,
                             size_t width) {
  if constexpr (kMayHaveVnni && !Vnni &&
                std::is_same_v<Arithmetic, NarrowArithmetic>)
    if (hasVnni())
      return multiplyRows<Vectors, true>(tile, rows, width);
  static constexpr auto kByRows = []<size_t... Index>(
                                      std::index_sequence<Index...>) {
    return std::array{multiplyTile<Index + 1, Vectors, Vnni, Arithmetic>...};
  }(std::make_index_sequence<kTileRows>());
  kByRows[rows - 1](tile, width);
}

/// Cuts the depth into slices of about `most` elements.
static SmallVector<SmallVector<Segment, 9>, 4>
sliceDepth(ArrayRef<Segment> segments, int64_t most) {
  SmallVector<SmallVector<Segment, 9>, 4> slices(1);
  int64_t room = most;
  for (auto [offset, length] : segments)
    while (length > 0) {
      if (room == 0) {
        slices.emplace_back();
        room = most;
      }
      int64_t taken = std::min(length, room);
      slices.back().push_back({offset, taken});
      offset += taken;
      length -= taken;
      room -= taken;
    }
  return slices;
}

template <typename Arithmetic>
static void multiplyPanels(const Product<Arithmetic> &product) {
  using Operand = typename Arithmetic::Operand;
  using Sum = typename Arithmetic::Sum;
  // A slice of a block of rows stays in the L2 cache while all panels are
  // multiplied with it.
  constexpr int64_t kSliceDepth = 3072 / sizeof(Operand);
  constexpr size_t kBlockBytes = 288 << 10;
  static constexpr Sum kZeros[2 * HWY_LANES(Sum)] = {};
  auto measure = [](ArrayRef<Segment> segments) {
    size_t length = 0;
    for (Segment segment : segments)
      length += segment.length;
    return length;
  };
  PanelLayout<Arithmetic> panels{measure(product.segments), product.columns};
  const size_t step = 2 * hn::Lanes(hn::ScalableTag<Sum>());
  auto slices = sliceDepth(product.segments, kSliceDepth);
  size_t rowBytes =
      measure(slices.front()) * sizeof(Operand) + step * sizeof(Sum);
  size_t numRows = product.rows.size();
  size_t numBlocks =
      llvm::divideCeil(numRows, std::min<size_t>(kBlockBytes / rowBytes, 288));
  size_t blockRows = llvm::alignTo(
      llvm::divideCeil(numRows, std::max<size_t>(numBlocks, 1)), kTileRows);

  for (size_t first = 0; first < numRows; first += blockRows) {
    size_t end = std::min(numRows, first + blockRows);
    // The tiles get similar sizes, since a tile of few rows stalls on its sums.
    size_t numTiles = llvm::divideCeil(end - first, kTileRows);
    size_t tileRows = llvm::divideCeil(end - first, numTiles);
    size_t done = 0;
    for (const auto &slice : slices) {
      Tile<Arithmetic> tile{.segments = slice,
                            .resultStride = product.resultStride};
      size_t length = measure(slice);
      tile.aheadStep = llvm::divideCeil(panels.width * sizeof(Sum), numTiles);
      tile.clamp = &slice == &slices.back() ? product.clamp : Clamp();
      tile.initialStride = done ? product.resultStride : 0;
      for (size_t column = 0; column < product.columns; column += step) {
        tile.rhs =
            product.rhs + panels.locateColumn(column) + panels.locateRow(done);
        size_t columns = std::min(step, product.columns - column);
        tile.lastLanes = (columns - 1) % (step / 2) + 1;
        const auto *next = column + step < product.columns || slices.size() == 1
                               ? tile.rhs + panels.depth * panels.width
                               : product.rhs + panels.locateRow(done + length);
        tile.ahead = reinterpret_cast<const char *>(next);
        for (size_t row = first; row < end; row += tileRows) {
          size_t rows = std::min(tileRows, end - row);
          for (size_t i = 0; i < rows; ++i)
            tile.lhs[i] = product.lhs + product.rows[row + i];
          tile.result = product.result + row * product.resultStride + column;
          tile.initial = done           ? tile.result
                         : product.bias ? product.bias + column
                                        : kZeros;
          columns > step / 2 ? multiplyRows<2>(tile, rows, panels.width)
                             : multiplyRows<1>(tile, rows, panels.width);
          tile.ahead += tile.aheadStep * length / Arithmetic::kInterleave;
        }
      }
      done += length;
    }
  }
}

template <size_t Rows, typename Arithmetic>
HWY_INLINE void multiplyPixels(const Product<Arithmetic> &product,
                               size_t first) {
  const typename Arithmetic::Operand *lhs[Rows];
  for (size_t row = 0; row < Rows; ++row)
    lhs[row] = product.lhs + product.rows[first + row];
  forEachVector<typename Arithmetic::Sum>(
      product.columns, [&](auto d, size_t i) HWY_ATTR {
        decltype(hn::Zero(d)) sums[Rows];
        for (auto &sum : sums)
          sum = product.bias ? hn::LoadU(d, product.bias + i) : hn::Zero(d);
        const auto *rhs = product.rhs + i;
        for (Segment tap : product.segments) {
          auto weights = loadWidened(d, rhs);
#pragma GCC unroll 8
          for (size_t row = 0; row < Rows; ++row)
            sums[row] =
                multiplyAdd(d, loadWidened(d, lhs[row] + tap.offset + i),
                            weights, sums[row]);
          rhs += product.columns;
        }
#pragma GCC unroll 8
        for (size_t row = 0; row < Rows; ++row)
          hn::StoreU(finish(d, sums[row], product.clamp), d,
                     product.result + (first + row) * product.resultStride + i);
      });
}

template <typename Arithmetic>
static void multiplyChannels(Product<Arithmetic> product) {
  constexpr size_t kRows = 8;
  size_t row = 0;
  for (; row + kRows <= product.rows.size(); row += kRows)
    multiplyPixels<kRows>(product, row);
  for (; row < product.rows.size(); ++row)
    multiplyPixels<1>(product, row);
}

template <typename Arithmetic>
HWY_INLINE void multiplyEither(const Product<Arithmetic> &product,
                               bool isDepthwise) {
  isDepthwise ? multiplyChannels(product) : multiplyPanels(product);
}

static void multiplyFloats(const Product<FloatArithmetic> &product,
                           bool isDepthwise) {
  multiplyEither(product, isDepthwise);
}
static void multiplyBytes(const Product<ByteArithmetic> &product) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  multiplyPanels(product);
#endif
}
static void multiplyNarrow(const Product<NarrowArithmetic> &product,
                           bool isDepthwise) {
  multiplyEither(product, isDepthwise);
}
static void multiplyWide(const Product<WideArithmetic> &product,
                         bool isDepthwise) {
  multiplyEither(product, isDepthwise);
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(countPanelBytes);
HWY_EXPORT(multiplyFloats);
HWY_EXPORT(hasVnni);
HWY_EXPORT(gainsByPairs);
HWY_EXPORT(multiplyBytes);
HWY_EXPORT(multiplyNarrow);
HWY_EXPORT(multiplyWide);

size_t getPanelBytes() { return HWY_DYNAMIC_DISPATCH(countPanelBytes)(); }

bool multipliesPairsFaster() { return HWY_DYNAMIC_DISPATCH(gainsByPairs)(); }
bool multipliesBytes() { return HWY_DYNAMIC_DISPATCH(hasVnni)(); }

void multiply(const Product<ByteArithmetic> &product) {
  HWY_DYNAMIC_DISPATCH(multiplyBytes)(product);
}
void multiply(const Product<FloatArithmetic> &product) {
  HWY_DYNAMIC_DISPATCH(multiplyFloats)(product, false);
}
void multiply(const Product<NarrowArithmetic> &product) {
  HWY_DYNAMIC_DISPATCH(multiplyNarrow)(product, false);
}
void multiply(const Product<WideArithmetic> &product) {
  HWY_DYNAMIC_DISPATCH(multiplyWide)(product, false);
}

void multiplyDepthwise(const Product<FloatArithmetic> &product) {
  HWY_DYNAMIC_DISPATCH(multiplyFloats)(product, true);
}
void multiplyDepthwise(const Product<NarrowArithmetic> &product) {
  HWY_DYNAMIC_DISPATCH(multiplyNarrow)(product, true);
}
void multiplyDepthwise(const Product<WideArithmetic> &product) {
  HWY_DYNAMIC_DISPATCH(multiplyWide)(product, true);
}

} // namespace quantopt
#endif
