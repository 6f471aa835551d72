//===- PackedGrid.h - Integers in packed blocks ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_PACKEDGRID_H
#define QUANTOPT_CALIBRATION_PACKEDGRID_H

#include "quantopt/Calibration/Grid.h"

namespace quantopt {

/// Unsigned integers of 2, 4 or 8 bits in blocks along each row, where a weight
/// is `(number - zero point) * scale`. A block costs an f32 or an f16 for its
/// scale, which may be negative, and one more number if it has a zero point.
class PackedGrid final : public Grid {
public:
  /// `weights` are the rows of `whole` from `firstRow` on, so that several
  /// grids can fill one large matrix. No scale is smaller than `leastScale`.
  PackedGrid(WeightMatrix weights, EncodedTensor whole, int64_t firstRow,
             bool searchesScales, float leastScale);

  void choose(ArrayRef<float> importance) override;
  int64_t getRunLength() const override;
  void chooseAgain(int64_t row, int64_t column, const float *values) override;
  float round(int64_t row, int64_t column, float value) override;
  void roundAll() override;
  EncodedTensor pack() const override;

private:
  struct Block {
    float scale, zero;
  };

  Block cover(float min, float max, float share) const;
  float refit(Block &block, ArrayRef<float> values,
              ArrayRef<float> importance) const;
  Block chooseBlock(ArrayRef<float> values, ArrayRef<float> importance) const;

  EncodedTensor whole;
  int64_t firstRow, blockSize, blocksPerRow;
  bool searchesScales;
  /// `top` is the largest number that can be stored.
  float leastScale, top;
  /// The importance of each column.
  std::vector<float> shares;
  std::vector<Block> blocks;
  /// Each row is padded to whole blocks.
  std::vector<uint8_t> numbers;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_PACKEDGRID_H
