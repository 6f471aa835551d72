//===- Blocks.cpp - Matrices in packed blocks -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Kernels/Blocks.h"

#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cmath>

using namespace quantopt;

PackedBlocks PackedBlocks::allocate(int64_t rows, int64_t depth, int64_t bits,
                                    int64_t blockSize, bool hasZeroPoints) {
  int64_t blocks = llvm::divideCeilSigned(depth, blockSize);
  return {bits, Tensor({ElementType::U8, {rows, blocks, blockSize * bits / 8}}),
          Tensor({ElementType::F32, {rows, blocks}}),
          hasZeroPoints
              ? Tensor({ElementType::U8,
                        {rows, llvm::divideCeilSigned(blocks * bits, 8)}})
              : Tensor()};
}

static void packRow(ArrayRef<uint8_t> numbers, int64_t bits, int64_t row,
                    const Tensor &packed) {
  int64_t length = packed.getNumElements() / packed.getShape()[0];
  uint8_t *bytes = packed.getData<uint8_t>() + row * length;
  std::fill_n(bytes, length, 0);
  for (auto [index, number] : llvm::enumerate(numbers))
    bytes[index * bits / 8] |= number << (index * bits % 8);
}

void PackedBlocks::setRow(int64_t row, ArrayRef<uint8_t> numbers,
                          ArrayRef<uint8_t> zeros) const {
  packRow(numbers, bits, row, steps);
  if (zeroPoints)
    packRow(zeros, bits, row, zeroPoints);
}

template <int64_t Bits>
static int readNumber(const uint8_t *bytes, uint64_t index) {
  return bytes[index * Bits / 8] >> (index * Bits % 8) & ((1 << Bits) - 1);
}

template <int64_t Bits>
static void unpackAll(const PackedBlocks &packed, const Tensor &real) {
  constexpr int64_t kPerByte = 8 / Bits;
  int64_t depth = real.getShape()[1];
  int64_t size = packed.getBlockSize();
  const float *scale = packed.scales.getData<float>();
  const uint8_t *bytes = packed.steps.getData<uint8_t>();
  float *out = real.getData<float>();
  for (int64_t row = 0; row < real.getShape()[0]; ++row)
    for (int64_t block = 0; block < packed.getNumBlocks(); ++block) {
      int zero =
          packed.zeroPoints
              ? readNumber<Bits>(packed.zeroPoints.getData<uint8_t>() +
                                     row * packed.zeroPoints.getShape()[1],
                                 block)
              : 1 << (Bits - 1);
      float step = *scale++;
      int64_t count = std::min(size, depth - block * size);
      // Whole bytes first, in a form that vectorises.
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

void PackedBlocks::unpack(const Tensor &real) const {
  (bits == 2   ? unpackAll<2>
   : bits == 4 ? unpackAll<4>
               : unpackAll<8>)(*this, real);
}

void quantopt::roundInBlocks(const Tensor &real, int64_t blockSize,
                             const Tensor &rounded) {
  // Adding it and taking it off rounds to nearest even.
  constexpr float kShift = 3 << 22;
  int64_t depth = real.getShape().back();
  const float *in = real.getData<float>();
  float *out = rounded.getData<float>();
  for (int64_t row = 0; row < real.getNumElements(); row += depth)
    for (int64_t first = row; first < row + depth; first += blockSize) {
      int64_t end = std::min(first + blockSize, row + depth);
      // Magnitudes order as their bits do, with NaN last.
      int32_t largest = 0;
      for (int64_t at = first; at < end; ++at)
        largest = std::max(largest, std::bit_cast<int32_t>(in[at]) & INT32_MAX);
      float scale = std::bit_cast<float>(largest) / INT8_MAX;
      if (!std::isnormal(scale)) {
        std::copy(in + first, in + end, out + first);
        continue;
      }
      for (int64_t at = first; at < end; ++at)
        out[at] = (in[at] / scale + kShift - kShift) * scale;
    }
}
