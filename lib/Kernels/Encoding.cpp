//===- Encoding.cpp - How stored numbers stand for weights ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Encoding.h"

#include "quantopt/Kernels/Quantize.h"

#include "llvm/Support/MathExtras.h"

using namespace quantopt;

Encoding Encoding::getPacked(unsigned bits, int64_t blockSize,
                             bool hasZeroPoints) {
  return {.element = {bits, /*isSigned=*/false},
          .block = {1, blockSize},
          .isPacked = true,
          .offset = hasZeroPoints ? Offset::ZeroPoint : Offset::None};
}

Encoding Encoding::getBlocks(BlockType layout) {
  const BlockFormat &format = BlockFormat::get(layout);
  return {.element = {static_cast<unsigned>(format.bits), /*isSigned=*/false},
          .block = {1, format.size},
          .isPacked = true,
          .scaleType = ElementType::F16,
          .layout = layout};
}

Error Encoding::check() const {
  if (layout != BlockType::None)
    return *this == getBlocks(layout)
               ? Error::success()
               : makeError("the fields are not those of {0}", getName(layout));
  if (!llvm::is_contained({2U, 4U, 8U, 16U}, element.bits))
    return makeError("elements have 2, 4, 8 or 16 bits, not {0}", element.bits);
  if (scaleType != ElementType::F32 && !isHalf(scaleType))
    return makeError("scales are f32, f16 or bf16");
  if (block.blockSize < 0 || block.blockSize > INT32_MAX)
    return makeError("a block cannot have {0} elements", block.blockSize);
  if (!isPacked)
    return Error::success();
  if (element.isSigned || element.isNarrow || element.bits > 8)
    return makeError("packed elements are uint2, uint4 or uint8, not {0}",
                     element.str());
  if (block.axis != 1 || block.blockSize == 0 ||
      block.blockSize * element.bits % 8 != 0)
    return makeError("packed elements need blocks of whole bytes along axis 1");
  return Error::success();
}

SmallVector<TensorDesc, 3> Encoding::describeParts(ShapeRef shape) const {
  ElementType storage = element.getStorageType();
  Shape blocks = block.getGroupShape(shape);
  if (layout != BlockType::None)
    return {{storage, {blocks[0], blocks[1], BlockFormat::get(layout).bytes}}};
  SmallVector<TensorDesc, 3> parts{
      {storage, Shape(shape)}, {scaleType, blocks}, {storage, blocks}};
  if (isPacked) {
    int64_t bits = element.bits;
    parts[0].shape = {blocks[0], blocks[1], block.blockSize * bits / 8};
    parts[2].shape[1] = llvm::divideCeilSigned(blocks[1] * bits, 8);
  }
  if (offset == Offset::None)
    parts.pop_back();
  return parts;
}

size_t Encoding::countBytes(ShapeRef shape) const {
  return llvm::sum_of(llvm::map_range(describeParts(shape),
                                      std::mem_fn(&TensorDesc::getByteSize)));
}

llvm::hash_code quantopt::hash_value(const Encoding &encoding) {
  return llvm::hash_combine(encoding.element.bits, encoding.block.axis,
                            encoding.block.blockSize, encoding.offset,
                            encoding.layout);
}

EncodedTensor EncodedTensor::allocate(const Encoding &encoding,
                                      ShapeRef shape) {
  EncodedTensor weights{encoding, Shape(shape)};
  for (const TensorDesc &desc : encoding.describeParts(shape))
    weights.parts.emplace_back(desc);
  return weights;
}

EncodedTensor EncodedTensor::get(Tensor stored, const QuantParams &params) {
  Shape blocks = params.granularity.getGroupShape(stored.getShape());
  EncodedTensor weights{{params.type, params.granularity},
                        Shape(stored.getShape()),
                        {stored, Tensor::copyOf<float>(blocks, params.scales)}};
  if (llvm::count(params.zeroPoints, weights.encoding.getDefaultZeroPoint()) !=
      std::ssize(params.zeroPoints)) {
    weights.encoding.offset = Encoding::Offset::ZeroPoint;
    weights.parts.push_back(Tensor::copyOf<int32_t>(blocks, params.zeroPoints)
                                .convertTo(stored.getElementType()));
  }
  return weights;
}

QuantParams EncodedTensor::getParams() const {
  QuantParams params{encoding.element, parts[1].toVector<float>(),
                     /*zeroPoints=*/{}, encoding.block};
  if (parts.size() > 2)
    params.zeroPoints = parts[2].toVector<int32_t>();
  params.zeroPoints.resize(params.scales.size(),
                           encoding.getDefaultZeroPoint());
  return params;
}

static void packNumbers(ArrayRef<uint8_t> numbers, int64_t bits, int64_t row,
                        const Tensor &packed) {
  int64_t length = packed.getNumElements() / packed.getShape()[0];
  uint8_t *bytes = packed.getData<uint8_t>() + row * length;
  std::fill_n(bytes, length, 0);
  for (auto [index, number] : llvm::enumerate(numbers))
    bytes[index * bits / 8] |= number << (index * bits % 8);
}

void EncodedTensor::packRow(int64_t row, ArrayRef<uint8_t> numbers,
                            ArrayRef<uint8_t> zeroPoints) const {
  packNumbers(numbers, encoding.element.bits, row, parts[0]);
  if (parts.size() > 2)
    packNumbers(zeroPoints, encoding.element.bits, row, parts[2]);
}

EncodedTensor EncodedTensor::borrowRows(int64_t first, int64_t count) const {
  EncodedTensor rows{encoding, {count, shape[1]}};
  for (auto [part, desc] :
       llvm::zip_equal(parts, encoding.describeParts(rows.shape)))
    rows.parts.push_back(Tensor::borrow(
        desc, part.getData() + desc.getByteSize() / count * first));
  return rows;
}

template <int64_t Bits>
static int readNumber(const uint8_t *bytes, uint64_t index) {
  return bytes[index * Bits / 8] >> (index * Bits % 8) & ((1 << Bits) - 1);
}

template <int64_t Bits>
static void decodePacked(const EncodedTensor &weights, float *out) {
  constexpr int64_t kPerByte = 8 / Bits;
  int64_t depth = weights.shape[1];
  int64_t size = weights.encoding.block.blockSize;
  Tensor scales = weights.parts[1].convertTo(ElementType::F32);
  Tensor zeroPoints = weights.parts.size() > 2 ? weights.parts[2] : Tensor();
  const float *scale = scales.getData<float>();
  const uint8_t *bytes = weights.parts[0].getData<uint8_t>();
  for (int64_t row = 0; row < weights.shape[0]; ++row)
    for (int64_t block = 0; block * size < depth; ++block) {
      int zero = zeroPoints
                     ? readNumber<Bits>(zeroPoints.getData<uint8_t>() +
                                            row * zeroPoints.getShape()[1],
                                        block)
                     : 1 << (Bits - 1);
      float step = *scale++;
      int64_t count = std::min(size, depth - block * size);
      // The whole bytes come first, in a loop that vectorises.
      for (int64_t byte = 0; byte < count / kPerByte; ++byte)
        for (int64_t part = 0; part < kPerByte; ++part)
          out[byte * kPerByte + part] =
              static_cast<float>(readNumber<Bits>(bytes + byte, part) - zero) *
              step;
      for (int64_t at = count - count % kPerByte; at < count; ++at)
        out[at] = static_cast<float>(readNumber<Bits>(bytes, at) - zero) * step;
      out += count;
      bytes += size / kPerByte;
    }
}

void EncodedTensor::decodeInto(const Tensor &real) const {
  if (!encoding.isPacked)
    return dequantizeInto(parts[0], getParams(), real);
  if (encoding.layout != BlockType::None)
    return BlockFormat::get(encoding.layout)
        .decode(parts[0].getData<uint8_t>(),
                getNumElements(shape) / encoding.block.blockSize,
                real.getData<float>());
  unsigned bits = encoding.element.bits;
  (bits == 2   ? decodePacked<2>
   : bits == 4 ? decodePacked<4>
               : decodePacked<8>)(*this, real.getData<float>());
}

Tensor EncodedTensor::decode() const {
  Tensor real({ElementType::F32, shape});
  decodeInto(real);
  return real;
}
