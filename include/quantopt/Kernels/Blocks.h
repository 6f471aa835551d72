//===- Blocks.h - Matrices in packed blocks ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_BLOCKS_H
#define QUANTOPT_KERNELS_BLOCKS_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// A matrix whose rows are cut into blocks, each with a scale and a zero point.
/// Numbers of under 8 bits share a byte, the first in its lowest bits.
struct PackedBlocks {
  /// 2, 4 or 8.
  int64_t bits = 8;
  /// u8 of shape `[rows, blocks, bytes]`.
  Tensor steps;
  /// f32 of shape `[rows, blocks]`.
  Tensor scales;
  /// u8 of shape `[rows, bytes]`. If null, they are all half the range.
  Tensor zeroPoints;

  static PackedBlocks allocate(int64_t rows, int64_t depth, int64_t bits,
                               int64_t blockSize, bool hasZeroPoints);

  int64_t getNumBlocks() const { return steps.getShape()[1]; }
  int64_t getBlockSize() const { return steps.getShape()[2] * 8 / bits; }

  /// Packs one number for each element of whole blocks, and one for each block.
  void setRow(int64_t row, ArrayRef<uint8_t> numbers,
              ArrayRef<uint8_t> zeros) const;

  /// Writes the f32 matrix, whose rows may end within their last block.
  void unpack(const Tensor &real) const;
};

/// Rounds each block of each row to the int8 that covers its magnitude, and
/// writes the floats that those stand for.
void roundInBlocks(const Tensor &real, int64_t blockSize,
                   const Tensor &rounded);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_BLOCKS_H
