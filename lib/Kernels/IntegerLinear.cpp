//===- IntegerLinear.cpp - Exact integer convolution ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/IntegerLinear.h"

#include "IntegerGemm.h"
#include "llvm/Support/MathExtras.h"

using namespace quantopt;

/// Subtracts the zero point from each element of an integer tensor.
template <typename Operand>
static Tensor center(const Tensor &stored, int32_t zeroPoint) {
  Tensor centered(stored.getDesc().with(getElementTypeOf<Operand>()));
  dispatch(stored.getElementType(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 2)
      llvm::transform(stored.getValues<T>(), centered.getData<Operand>(),
                      [=](T x) { return static_cast<Operand>(x - zeroPoint); });
  });
  return centered;
}

namespace {

template <typename Arithmetic>
class PackedLinear final : public IntegerLinear {
  using Operand = typename Arithmetic::Operand;
  using Sum = typename Arithmetic::Sum;
  using Result = typename Arithmetic::Result;

public:
  PackedLinear(const ConvGeometry &geometry, const Tensor &weights,
               const QuantParams &params, ArrayRef<int32_t> biasValues)
      : groups(geometry.groups), inputs(geometry.inputChannels / groups),
        outputs(geometry.outputChannels / groups),
        numTaps(getNumElements(weights.getShape().drop_front(2))),
        depth(llvm::alignTo(numTaps * inputs, Arithmetic::kInterleave)),
        numPanels(llvm::divideCeil(outputs, kPanelWidth)), bias(biasValues) {
    bias.resize(geometry.outputChannels);
    packed.resize(isDepthwise() ? numTaps * groups
                                : groups * numPanels * depth * kPanelWidth);
    Tensor values = center<Operand>(weights, 0);
    for (size_t group = 0; group < groups; ++group) {
      for (size_t out = 0; out < outputs; ++out) {
        int32_t zeroPoint =
            params
                .zeroPoints[(group * outputs + out) % params.zeroPoints.size()];
        for (size_t in = 0; in < inputs; ++in) {
          size_t filter = geometry.isTransposed
                              ? (group * inputs + in) * outputs + out
                              : (group * outputs + out) * inputs + in;
          const Operand *source = values.getData<Operand>() + filter * numTaps;
          for (size_t tap = 0; tap < numTaps; ++tap)
            packed[locate(group, out, tap * inputs + in)] =
                static_cast<Operand>(source[tap] - zeroPoint);
        }
      }
    }
  }

  void run(const WindowTaps &taps, const Tensor &input, int32_t zeroPoint,
           const Tensor &sums) const override {
    Tensor centered = center<Operand>(input, zeroPoint);
    size_t numPixels = sums.getNumElements() / (groups * outputs);
    if (isDepthwise())
      return runDepthwise(taps, centered.getData<Operand>(), numPixels,
                          sums.getData<Result>());
    for (size_t group = 0; group < groups; ++group)
      runGroup(taps, group, centered.getData<Operand>(), numPixels,
               sums.getData<Result>());
  }

private:
  bool isDepthwise() const { return inputs == 1 && outputs == 1; }

  size_t locate(size_t group, size_t column, size_t k) const {
    if (isDepthwise())
      return k * groups + group;
    constexpr size_t kStep = Arithmetic::kInterleave;
    size_t panel = group * numPanels + column / kPanelWidth;
    return (panel * depth + k / kStep * kStep) * kPanelWidth +
           column % kPanelWidth * kStep + k % kStep;
  }

  /// Calls `visit(tap, channels)` for a pixel that is counted across images.
  template <typename Visit>
  void forEachTap(const WindowTaps &taps, const Operand *input, size_t pixel,
                  Visit visit) const {
    size_t perImage = taps.getNumOutputPixels();
    size_t imageStart = pixel / perImage * taps.getNumInputPixels();
    taps.forEachTap(pixel % perImage, [&](int64_t tap, int64_t source) {
      visit(tap, input + (imageStart + source) * groups * inputs);
    });
  }

  void addBias(const Sum *sums, size_t firstChannel, size_t count,
               Result *pixel) const {
    for (size_t i = 0; i < count; ++i)
      pixel[firstChannel + i] =
          static_cast<Result>(sums[i]) + bias[firstChannel + i];
  }

  void runDepthwise(const WindowTaps &taps, const Operand *input,
                    size_t numPixels, Result *result) const {
    SmallVector<const Operand *, 32> lhs, rhs;
    std::vector<Sum> sums(groups);
    for (size_t pixel = 0; pixel < numPixels; ++pixel) {
      lhs.clear();
      rhs.clear();
      forEachTap(taps, input, pixel, [&](int64_t tap, const Operand *channels) {
        lhs.push_back(channels);
        rhs.push_back(&packed[tap * groups]);
      });
      multiplyRows(lhs.data(), rhs.data(), lhs.size(), groups, sums.data());
      addBias(sums.data(), 0, groups, result + pixel * groups);
    }
  }

  /// Unfolds a few pixels' windows into rows, and multiplies them in cache.
  void runGroup(const WindowTaps &taps, size_t group, const Operand *input,
                size_t numPixels, Result *result) const {
    constexpr size_t kTileRows = 8 * kRowBlock;
    std::vector<Operand> tile(kTileRows * depth);
    Sum sums[kTileRows * kPanelWidth];
    for (size_t first = 0; first < numPixels; first += kTileRows) {
      size_t rows = std::min(kTileRows, numPixels - first);
      llvm::fill(tile, 0);
      for (size_t row = 0; row < rows; ++row)
        forEachTap(taps, input, first + row,
                   [&](int64_t tap, const Operand *channels) {
                     std::copy_n(channels + group * inputs, inputs,
                                 tile.data() + row * depth + tap * inputs);
                   });
      for (size_t column = 0; column < outputs; column += kPanelWidth) {
        multiplyPanel(tile.data(), packed.data() + locate(group, column, 0),
                      llvm::alignTo(rows, kRowBlock), depth, sums);
        for (size_t row = 0; row < rows; ++row)
          addBias(sums + row * kPanelWidth, group * outputs + column,
                  std::min(kPanelWidth, outputs - column),
                  result + (first + row) * groups * outputs);
      }
    }
  }

  size_t groups;
  /// Channels in each group.
  size_t inputs, outputs;
  size_t numTaps;
  size_t depth;
  size_t numPanels;
  std::vector<int32_t> bias;
  std::vector<Operand> packed;
};

} // namespace

/// The largest distance of a value from its zero point. It covers the whole
/// storage type, as nothing keeps stored values to a narrower range.
static int64_t getMaxMagnitude(const QuantParams &params) {
  QuantType storage{std::max(params.type.bits, 8U), params.type.isSigned};
  auto [low, high] = std::ranges::minmax(params.zeroPoints);
  return std::max(storage.getMax() - low, high - storage.getMin());
}

ElementType IntegerLinear::getSumType(const QuantParams &input,
                                      const QuantParams &weights, int64_t depth,
                                      int64_t maxBias) {
  int64_t lhs = getMaxMagnitude(input);
  int64_t rhs = getMaxMagnitude(weights);
  bool fits = std::max(lhs, rhs) <= INT16_MAX &&
              depth <= (INT32_MAX - maxBias) / (lhs * rhs);
  return fits ? ElementType::I32 : ElementType::I64;
}

std::shared_ptr<const IntegerLinear>
IntegerLinear::create(const ConvGeometry &geometry, const Tensor &weights,
                      const QuantParams &weightParams, ArrayRef<int32_t> bias,
                      ElementType sumType) {
  if (sumType == ElementType::I32)
    return std::make_shared<PackedLinear<NarrowArithmetic>>(geometry, weights,
                                                            weightParams, bias);
  return std::make_shared<PackedLinear<WideArithmetic>>(geometry, weights,
                                                        weightParams, bias);
}
