//===- BlockGrid.h - Weights in the formats of GGUF -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_BLOCKGRID_H
#define QUANTOPT_CALIBRATION_BLOCKGRID_H

#include "quantopt/Calibration/Grid.h"

namespace quantopt {

/// The grid of every `BlockFormat`. It first finds the best real scale and min
/// of each group. If the format has two levels of scales, it then rounds both
/// to the best multiples of the block's scale and min.
class BlockGrid final : public Grid {
public:
  /// `weights` are the rows of `whole` from `firstRow` on, so that several
  /// grids can fill one large matrix.
  BlockGrid(WeightMatrix weights, EncodedTensor whole, int64_t firstRow,
            bool searchesScales);

  void choose(ArrayRef<float> importance) override;
  int64_t getRunLength() const override;
  void chooseAgain(int64_t row, int64_t column, const float *values) override;
  float round(int64_t row, int64_t column, float value) override;
  void roundAll() override;
  EncodedTensor pack() const override;

private:
  /// A weight is `scale * level - min`.
  struct Line {
    float scale = 0, min = 0;
  };
  struct Sums;

  /// Returns the stored number whose level is nearest to `level`.
  uint8_t findNumber(float level) const;
  Sums sumUp(Line line, const float *values, const float *importance) const;
  Line chooseLine(const float *values, const float *importance) const;
  void chooseBlock(int64_t index, const float *values, const float *importance);
  void snapLine(int64_t group, const float *values, const float *importance);

  EncodedTensor whole;
  const BlockFormat &format;
  int64_t firstRow;
  bool searchesScales;
  /// The level of each number.
  std::vector<float> levels;
  /// The importance of each column.
  std::vector<float> shares;
  /// If the levels are uneven, this maps each half unit to the nearest number.
  std::vector<uint8_t> nearest;

  struct Parameters {
    Half step, lift;
  };
  std::vector<Parameters> blocks;
  /// These vectors have an entry for each group. A group's line follows from
  /// its scale, its min and its block's parameters.
  std::vector<uint8_t> scales, mins;
  std::vector<Line> lines;
  std::vector<uint8_t> numbers;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_BLOCKGRID_H
