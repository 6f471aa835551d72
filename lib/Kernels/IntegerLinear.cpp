//===- IntegerLinear.cpp - Exact integer convolution ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/IntegerLinear.h"

#include "DirectConv.h"
#include "llvm/Support/MathExtras.h"

using namespace quantopt;

/// Calls `visit` with the elements of a tensor of 8 or 16 bits.
template <typename Visit>
static void withElements(const Tensor &stored, Visit visit) {
  dispatch(stored.getElementType(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T> && sizeof(T) <= 2 &&
                  !std::is_same_v<T, bool>)
      visit(stored.getData<const T>());
  });
}

namespace {
template <typename Arithmetic>
class PackedLinear final : public IntegerLinear {
  using Operand = typename Arithmetic::Operand;
  using Sum = typename Arithmetic::Sum;

public:
  PackedLinear(const ConvGeometry &geometry, const Tensor &weights,
               const QuantParams &params, ArrayRef<int32_t> biasValues)
      : bias(biasValues.begin(), biasValues.end()) {
    DirectConv<Arithmetic> conv(geometry);
    packed = allocate(conv.getPackedSize());
    withElements(weights, [&](auto *values) {
      conv.pack(values, params.zeroPoints, packed.getData<Operand>());
    });
  }

  void run(const ConvGeometry &geometry, const Tensor &input, int32_t zeroPoint,
           const Tensor &sums) const override {
    ConvGeometry sized = geometry;
    if (geometry.window.empty())
      sized.batch = sums.getNumElements() / geometry.outputChannels;
    DirectConv<Arithmetic> conv(sized);
    Tensor scratch = allocate(conv.getScratchSize());
    TensorDesc desc = sums.getDesc().with(getElementTypeOf<Sum>());
    Tensor result = desc == sums.getDesc() ? sums : Tensor(desc);
    withElements(input, [&](auto *values) {
      conv.run(values, zeroPoint, packed.getData<Operand>(),
               bias.empty() ? nullptr : bias.data(), {}, result.getData<Sum>(),
               scratch.getData<Operand>());
    });
    if (desc != sums.getDesc())
      convertElements(result, sums);
  }

private:
  static Tensor allocate(size_t count) {
    return Tensor({getElementTypeOf<Operand>(), {static_cast<int64_t>(count)}});
  }

  std::vector<Sum> bias;
  Tensor packed;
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
