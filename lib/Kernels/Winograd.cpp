//===- Winograd.cpp - 3x3 convolution in fewer products -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

//
// Each 4x4 tile of outputs is a linear function of 36 products, for each pair
// of channels, where the direct sum has 144 (Lavin and Gray).

#include "FloatKernels.h"
#include "Gemm.h"
#include "Scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "Winograd.cpp"
#include <hwy/foreach_target.h>

#include "Vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace quantopt::HWY_NAMESPACE {

// The polynomials are evaluated at 0, +-kA, +-kB and infinity. These two points
// give far less rounding error than the usual 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;

template <typename D, typename V>
HWY_INLINE V addScaled(D d, V x, float factor, V y) {
  return hn::MulAdd(hn::Set(d, factor), y, x);
}

// Each of these functions transforms one axis, from `in(index)` to `out(index,
// value)`.

template <typename D, typename In, typename Out>
HWY_INLINE void transformInputs(D d, In in, Out out) {
  const std::array x{in(0), in(1), in(2), in(3), in(4), in(5)};
  auto ends = [&](int i) HWY_ATTR {
    return addScaled(d, addScaled(d, x[i + 4], -kA * kA - kB * kB, x[i + 2]),
                     kA * kA * kB * kB, x[i]);
  };
  auto pair = [&](int i, float point, float other) HWY_ATTR {
    auto even = addScaled(d, x[4], -other * other, x[2]);
    auto odd = addScaled(d, x[3], -other * other, x[1]);
    out(i, addScaled(d, even, point, odd));
    out(i + 1, addScaled(d, even, -point, odd));
  };
  out(0, ends(0));
  pair(1, kA, kB);
  pair(3, kB, kA);
  out(5, ends(1));
}

template <typename D, typename In, typename Out>
HWY_INLINE void transformWeights(D d, In in, Out out) {
  auto pair = [&](int i, float point, float other) HWY_ATTR {
    auto even = addScaled(d, in(0), point * point, in(2));
    auto factor =
        hn::Set(d, 0.5F / (point * point * (point * point - other * other)));
    out(i, hn::Mul(addScaled(d, even, point, in(1)), factor));
    out(i + 1, hn::Mul(addScaled(d, even, -point, in(1)), factor));
  };
  out(0, hn::Mul(in(0), hn::Set(d, 1 / (kA * kA * kB * kB))));
  pair(1, kA, kB);
  pair(3, kB, kA);
  out(5, in(2));
}

template <typename D, typename In, typename Out>
HWY_INLINE void transformProducts(D d, In in, Out out) {
  auto evenA = hn::Add(in(1), in(2));
  auto evenB = hn::Add(in(3), in(4));
  auto oddA = hn::Mul(hn::Sub(in(1), in(2)), hn::Set(d, kA));
  auto oddB = hn::Mul(hn::Sub(in(3), in(4)), hn::Set(d, kB));
  out(0, hn::Add(hn::Add(in(0), evenA), evenB));
  out(1, hn::Add(oddA, oddB));
  out(2, addScaled(d, hn::Mul(evenA, hn::Set(d, kA * kA)), kB * kB, evenB));
  out(3, addScaled(d, addScaled(d, in(5), kA * kA, oddA), kB * kB, oddB));
}

/// Applies `transform` to the columns of a square, and then to the rows.
template <int From, int To, typename Transform, typename Load, typename Store>
HWY_INLINE void transformSquares(size_t count, Transform transform, Load load,
                                 Store store) {
  forEachVector(count, [&](auto d, size_t i) HWY_ATTR {
    decltype(hn::Zero(d)) half[To][From];
    for (int x = 0; x < From; ++x)
      transform(
          d,
          [&](int y) HWY_ATTR { return hn::LoadU(d, load(y * From + x) + i); },
          [&](int y, auto value) HWY_ATTR { half[y][x] = value; });
    for (int y = 0; y < To; ++y)
      transform(
          d, [&](int x) HWY_ATTR { return half[y][x]; },
          [&](int x, auto value) HWY_ATTR { store(d, y * To + x, i, value); });
  });
}

static void spreadTile(const float *const *pixels, size_t channels, float *to,
                       size_t stride) {
  transformSquares<6, 6>(
      channels, [](auto... all) HWY_ATTR { transformInputs(all...); },
      [=](int at) { return pixels[at]; },
      [=](auto d, int at, size_t i, auto value)
          HWY_ATTR { hn::StoreU(value, d, to + at * stride + i); });
}

static void spreadFilters(const float *taps, size_t count, float *to,
                          size_t stride) {
  transformSquares<3, 6>(
      count, [](auto... all) HWY_ATTR { transformWeights(all...); },
      [=](int at) { return taps + at * count; },
      [=](auto d, int at, size_t i, auto value)
          HWY_ATTR { hn::StoreU(value, d, to + at * stride + i); });
}

static void gatherTile(const float *from, size_t stride, size_t channels,
                       const float *bias, Clamp clamp, float *const *pixels) {
  transformSquares<6, 4>(
      channels, [](auto... all) HWY_ATTR { transformProducts(all...); },
      [=](int at) { return from + at * stride; },
      [=](auto d, int at, size_t i, auto value) HWY_ATTR {
        value = bias ? hn::Add(value, hn::LoadU(d, bias + i)) : value;
        hn::StoreU(clampVector(d, value, clamp.min, clamp.max), d,
                   pixels[at] + i);
      });
}

} // namespace quantopt::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantopt {

HWY_EXPORT(spreadTile);
HWY_EXPORT(spreadFilters);
HWY_EXPORT(gatherTile);

namespace {
class WinogradConv final : public FloatLinear::Impl {
public:
  WinogradConv(const ConvGeometry &geometry, Clamp clamp)
      : high(geometry.window[0]), wide(geometry.window[1]), clamp(clamp),
        inputs(geometry.inputChannels), outputs(geometry.outputChannels),
        across(llvm::divideCeilSigned(wide.output, 4)),
        down(llvm::divideCeilSigned(high.output, 4)),
        numTiles(geometry.batch * down * across),
        panels{static_cast<size_t>(inputs), static_cast<size_t>(outputs)} {
    // A block's transforms should stay in cache, but each block reads all
    // weights again.
    int64_t most = inputs * outputs > 64 * 64 ? 60 : 18;
    int64_t count = llvm::divideCeilSigned(
        numTiles, llvm::divideCeilSigned(numTiles, most));
    for (int64_t tile = 0; tile < count; ++tile)
      rows.push_back(tile * inputs);
  }

  size_t getPackedSize() const override {
    return kPoints * panels.size() * sizeof(float);
  }

  size_t getScratchSize() const override {
    return (kPoints * (getStride(inputs) + getStride(outputs)) + inputs +
            outputs) *
           sizeof(float);
  }

  Error pack(const float *weights, float *packed) const override {
    size_t count = panels.width * inputs;
    for (size_t first = 0; first < panels.columns; first += panels.width) {
      std::vector<float> taps(9 * count);
      for (size_t out = 0; out < std::min(panels.width, panels.columns - first);
           ++out)
        for (int64_t in = 0; in < inputs; ++in)
          for (size_t tap = 0; tap < 9; ++tap)
            taps[tap * count + in * panels.width + out] = *weights++;
      HWY_DYNAMIC_DISPATCH(spreadFilters)(taps.data(), count,
                                          packed + panels.locateColumn(first),
                                          panels.size());
    }
    return Error::success();
  }

  Error run(const float *input, const float *packed, const float *bias,
            float *output, float *scratch) const override {
    shareRange(numTiles, kPoints * inputs * outputs / kProductsPerCopy,
               [&](int64_t first, int64_t end) {
                 Scratch own(scratch, getScratchSize() / sizeof(float), first);
                 runTiles(first, end, input, packed, bias, output, own.get());
               });
    return Error::success();
  }

private:
  static constexpr int64_t kPoints = 36;

  void runTiles(int64_t first, int64_t end, const float *input,
                const float *packed, const float *bias, float *output,
                float *scratch) const {
    float *products = scratch + kPoints * getStride(inputs);
    float *zeros = products + kPoints * getStride(outputs);
    float *unused = std::fill_n(zeros, inputs, 0);
    for (; first < end; first += std::ssize(rows)) {
      int64_t count = std::min(std::ssize(rows), end - first);
      for (int64_t tile = 0; tile < count; ++tile)
        HWY_DYNAMIC_DISPATCH(spreadTile)(
            findPixels<6, const float>(first + tile, input, inputs, zeros)
                .data(),
            inputs, scratch + tile * inputs, getStride(inputs));
      for (int64_t point = 0; point < kPoints; ++point)
        multiply(Product<FloatArithmetic>{
            scratch + point * getStride(inputs),
            ArrayRef(rows).take_front(count), Segment{0, inputs},
            packed + point * panels.size(), panels.columns, nullptr,
            products + point * getStride(outputs), panels.columns});
      for (int64_t tile = 0; tile < count; ++tile)
        HWY_DYNAMIC_DISPATCH(gatherTile)(
            products + tile * outputs, getStride(outputs), outputs, bias, clamp,
            findPixels<4>(first + tile, output, outputs, unused).data());
    }
  }

  /// An odd number of cache lines keeps the points in different cache sets.
  size_t getStride(int64_t channels) const {
    return (llvm::divideCeil(rows.size() * channels, 16) | 1) * 16;
  }

  /// Returns the pixels that a tile reads if `Side` is 6, or writes if it is 4.
  template <int64_t Side, typename T>
  std::array<T *, Side * Side> findPixels(int64_t tile, T *images,
                                          int64_t channels, T *outside) const {
    constexpr bool kReads = Side == 6;
    int64_t height = kReads ? high.input : high.output;
    int64_t width = kReads ? wide.input : wide.output;
    int64_t top = tile / across % down * 4 - (kReads ? high.padBefore : 0);
    int64_t left = tile % across * 4 - (kReads ? wide.padBefore : 0);
    T *image = images + tile / (across * down) * height * width * channels;
    std::array<T *, Side * Side> pixels;
    auto *next = pixels.data();
    for (int64_t y = top; y < top + Side; ++y)
      for (int64_t x = left; x < left + Side; ++x)
        *next++ = y >= 0 && y < height && x >= 0 && x < width
                      ? image + (y * width + x) * channels
                      : outside;
    return pixels;
  }

  WindowAxis high, wide;
  Clamp clamp;
  int64_t inputs, outputs, across, down, numTiles;
  PanelLayout<FloatArithmetic> panels;
  /// These are the offsets of the tiles within one block's transformed inputs.
  std::vector<int64_t> rows;
};
} // namespace

FloatKernel tryWinograd(const ConvGeometry &geometry, Clamp clamp) {
  // Smaller images spend more on reading four times the weights than they save.
  constexpr int64_t kLeastSide = 12;
  constexpr int64_t kLeastChannels = 16;
  if (geometry.groups != 1 || geometry.isTransposed ||
      geometry.window.size() != 2 || geometry.inputChannels < kLeastChannels ||
      !llvm::all_of(
          geometry.window,
          [](const WindowAxis &axis) {
            return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 &&
                   axis.output >= kLeastSide;
          }))
    return nullptr;
  return std::make_shared<WinogradConv>(geometry, clamp);
}

} // namespace quantopt
#endif
