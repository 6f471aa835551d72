//===- IntegerLinear.cpp - Exact integer convolution ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/IntegerLinear.h"

#include "DirectConv.h"
#include "llvm/Support/MathExtras.h"

using namespace quantopt;

/// Calls `visit` with the elements of a tensor of integers of up to `MaxBytes`.
template <size_t MaxBytes = 2, typename Visit>
static void withElements(const Tensor &stored, Visit visit) {
  dispatch(stored.getElementType(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= MaxBytes &&
                  !std::is_same_v<T, bool>)
      visit(stored.getData<const T>());
  });
}

namespace {
template <typename Arithmetic>
class PackedLinear final : public IntegerLinear {
  using Weight = typename Arithmetic::Weight;
  using Sum = typename Arithmetic::Sum;
  static constexpr bool kHasBytes = sizeof(Weight) == 1;

public:
  PackedLinear(const ConvGeometry &geometry, const Tensor &weights,
               const QuantParams &params, ArrayRef<int32_t> biasValues)
      : bias(biasValues.begin(), biasValues.end()) {
    DirectConv<Arithmetic> conv(geometry);
    packed = Tensor({getElementTypeOf<Weight>(),
                     {static_cast<int64_t>(conv.getPackedSize())}});
    withElements(weights, [&](auto *values) {
      conv.pack(values, params.zeroPoints, packed.getData<Weight>());
    });
    bias.resize(geometry.outputChannels);
    if constexpr (kHasBytes)
      weightSums = sumWeights(geometry);
  }

  void run(const ConvGeometry &geometry, const Tensor &input, int32_t zeroPoint,
           const Tensor &sums) const override {
    ConvGeometry sized = geometry;
    if (geometry.window.empty())
      sized.batch = sums.getNumElements() / geometry.outputChannels;
    TensorDesc desc = sums.getDesc().with(getElementTypeOf<Sum>());
    Tensor result = desc == sums.getDesc() ? sums : Tensor(desc);
    // The bias takes the zero point of bytes, since subtracting it would
    // overflow them. The sums may wrap on the way, and still end up right.
    std::vector<Sum> terms = bias;
    uint32_t offset =
        zeroPoint - (input.getElementType() == ElementType::I8 ? INT8_MIN : 0);
    for (auto [term, sum] : llvm::zip(terms, weightSums))
      term = static_cast<Sum>(term - offset * sum);
    withElements<kHasBytes ? 1 : 2>(input, [&](auto *values) {
      DirectConv<Arithmetic>(sized).run(values, zeroPoint,
                                        packed.getData<Weight>(), terms.data(),
                                        {}, result.getData<Sum>(), nullptr);
    });
    if (desc != sums.getDesc())
      convertElements(result, sums);
  }

private:
  /// Returns each output channel's result on a window of ones.
  std::vector<Sum> sumWeights(ConvGeometry geometry) const {
    geometry.batch = 1;
    geometry.isTransposed = false;
    // The dilation decides which taps share a segment, and so the packing.
    for (WindowAxis &axis : geometry.window)
      axis = {.kernel = axis.kernel,
              .dilation = std::min<int64_t>(axis.dilation, 2)};
    std::vector<uint8_t> ones(geometry.inputChannels, 1);
    std::vector<Sum> sums(geometry.outputChannels);
    DirectConv<Arithmetic>(geometry).run(ones.data(), /*zeroPoint=*/1,
                                         packed.getData<Weight>(), nullptr, {},
                                         sums.data(), nullptr);
    return sums;
  }

  std::vector<Sum> bias;
  /// These are empty unless the operands are bytes.
  std::vector<Sum> weightSums;
  Tensor packed;
};
} // namespace

/// Returns the largest distance of a value from its zero point. It covers the
/// whole storage type, as nothing keeps stored values to a narrower range.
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

std::shared_ptr<const IntegerLinear>
IntegerLinear::create(const ConvGeometry &geometry, const Tensor &weights,
                      const QuantParams &weightParams, ArrayRef<int32_t> bias,
                      ElementType sumType, const QuantParams &inputParams) {
  QuantType byte{8, inputParams.type.isSigned};
  int32_t inputZero = inputParams.zeroPoints[0];
  int32_t middle = weightParams.type.isSigned ? 0 : -INT8_MIN;
  bool fitsBytes = sumType == ElementType::I32 && inputParams.type.bits <= 8 &&
                   inputZero >= byte.getMin() && inputZero <= byte.getMax() &&
                   weightParams.type.bits <= 8 &&
                   llvm::all_of(weightParams.zeroPoints,
                                [&](int32_t zero) { return zero == middle; });
  // Padding a few channels to a group of four would lose the gain.
  bool isThin =
      geometry.groups > 1 && geometry.inputChannels < 3 * geometry.groups;
  if (!fitsBytes || isThin || !multipliesBytes())
    return create(geometry, weights, weightParams, bias, sumType);
  return std::make_shared<PackedLinear<ByteArithmetic>>(geometry, weights,
                                                        weightParams, bias);
}
