//===- UniformGrid.h - Integers with the parameters of a scheme -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_UNIFORMGRID_H
#define QUANTOPT_CALIBRATION_UNIFORMGRID_H

#include "quantopt/Calibration/Grid.h"

namespace quantopt {

/// Integers of 2 to 16 bits in the layout of the float weights, where a weight
/// is `(number - zero point) * scale` and the scales are positive. Static
/// integer kernels read these, so the caller may constrain the scales, both
/// before and after `choose`.
class UniformGrid final : public Grid {
public:
  /// The layout of the f32 weights is `[groups, outputs, inputs, taps]`, with
  /// the two middle axes swapped if `isInputMajor`.
  struct Filters {
    int64_t groups, outputs, inputs, taps;
    bool isInputMajor = false;
  };

  /// `params` cover the range of `real`, and `choose` starts from them.
  UniformGrid(const Tensor &real, Filters filters, QuantParams params,
              float leastScale);

  /// Raises the scales, and keeps `choose` from lowering them, until no sum of
  /// two adjacent products exceeds `share` of the int16 range. `peaks` bounds
  /// each input channel. Products pair up as in a channels-last kernel, which
  /// may also start its pairs anew at each tap if `mayPadTaps`.
  void preventSaturation(ArrayRef<float> peaks, float share, bool mayPadTaps);

  void choose(ArrayRef<float> importance) override;
  float round(int64_t row, int64_t column, float value) override;
  void roundAll() override;
  EncodedTensor pack() const override;

  /// Returns what the rounding takes from each row's output, if each input
  /// channel has its value in `inputs` at all taps.
  std::vector<float> sumErrors(ArrayRef<double> inputs) const;

  QuantParams params;
  /// Whether `roundAll` makes the errors within each filter cancel, which pays
  /// because neighbouring pixels are alike.
  bool balancesFilters = true;

private:
  size_t getScaleIndex(int64_t row, int64_t column) const {
    return scaleIndices.empty() ? row % params.scales.size()
                                : scaleIndices[row * weights.depth + column];
  }
  template <typename Visit>
  void forEachFilter(int64_t length, Visit visit) const;
  template <typename Visit>
  void forEachRun(Visit visit) const;

  Filters filters;
  Shape shape;
  /// The least value of each scale.
  std::vector<float> floors;
  /// The index of each weight's scale. It is empty if the rows take the scales
  /// in turn.
  std::vector<int32_t> scaleIndices;
  /// Each weight's number minus its zero point.
  std::vector<float> steps;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_UNIFORMGRID_H
