//===- QuantParams.cpp - How integers stand for reals ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/QuantParams.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace quantopt;

ElementType QuantType::getStorageType() const {
  if (bits <= 8)
    return isSigned ? ElementType::I8 : ElementType::U8;
  if (bits <= 16)
    return isSigned ? ElementType::I16 : ElementType::U16;
  return isSigned ? ElementType::I32 : ElementType::U32;
}

std::string QuantType::str() const {
  return (isSigned ? "int" : "uint") + std::to_string(bits) +
         (isNarrow ? "_narrow" : "");
}

std::optional<QuantType> QuantType::parse(StringRef text) {
  QuantType type;
  type.isSigned = !text.consume_front_insensitive("u");
  type.isNarrow = text.consume_back_insensitive("_narrow");
  if (!text.consume_front_insensitive("int") ||
      text.getAsInteger(10, type.bits) ||
      !llvm::is_contained({2U, 4U, 8U, 16U}, type.bits))
    return std::nullopt;
  return type;
}

Shape Granularity::getGroupShape(ShapeRef shape) const {
  if (!axis)
    return {};
  if (!blockSize)
    return {shape[*axis]};
  Shape groups(shape);
  groups[*axis] = llvm::divideCeilSigned(shape[*axis], blockSize);
  return groups;
}

void Granularity::forEachRun(
    const TensorDesc &desc, llvm::function_ref<void(const Run &)> visit) const {
  if (!axis)
    return visit({0, desc.getNumElements(), 0, 0});
  auto [outer, extent, inner] = desc.splitAt(*axis);
  int64_t numBlocks = blockSize ? llvm::divideCeilSigned(extent, blockSize) : 0;
  for (int64_t o = 0; o < outer; ++o) {
    int64_t start = o * extent * inner;
    if (!blockSize && inner == 1) {
      visit({start, extent, 0, 1});
    } else if (!blockSize) {
      for (int64_t i = 0; i < extent; ++i)
        visit({start + i * inner, inner, i, 0});
    } else if (inner == 1) {
      for (int64_t i = 0; i < extent; i += blockSize)
        visit({start + i, std::min(blockSize, extent - i),
               o * numBlocks + i / blockSize, 0});
    } else {
      for (int64_t i = 0; i < extent; ++i)
        visit({start + i * inner, inner,
               (o * numBlocks + i / blockSize) * inner, 1});
    }
  }
}

QuantParams QuantParams::withPowersOfTwo() const {
  QuantParams raised = *this;
  for (float &scale : raised.scales)
    scale = static_cast<float>(
        std::exp2(std::min(std::ceil(std::log2(double(scale))), 127.0)));
  return raised;
}

int64_t QuantParams::quantize(float real, size_t group) const {
  // Up to 16 bits ONNX divides in f32. Wider types need the extra digits.
  double steps = type.bits <= 16 ? real / scales[group]
                                 : static_cast<double>(real) / scales[group];
  if (std::isnan(steps))
    steps = 0;
  return static_cast<int64_t>(std::clamp<double>(
      std::nearbyint(steps) + zeroPoints[group],
      static_cast<double>(type.getMin()), static_cast<double>(type.getMax())));
}
