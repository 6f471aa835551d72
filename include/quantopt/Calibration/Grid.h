//===- Grid.h - The values that stored weights can take -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_GRID_H
#define QUANTOPT_CALIBRATION_GRID_H

#include "quantopt/Kernels/Encoding.h"
#include "quantopt/Kernels/Rounding.h"

namespace quantopt {

/// Clamps in a form that vectorises. NaN becomes `min`.
inline float clampWithin(float x, float min, float max) {
  x = x > min ? x : min;
  return x < max ? x : max;
}

/// Returns the nearest whole number within bounds.
inline float roundWithin(float x, float min, float max) {
  return roundSmall(clampWithin(x, min, max));
}

/// Float weights with a row for each output. Within a row, the taps (kernel
/// positions) of each input channel are adjacent.
struct WeightMatrix {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t taps = 1;
  /// The number of rows in one group of a convolution, which all read the same
  /// inputs.
  int64_t groupRows = 0;
  /// The row-major f32 elements.
  Tensor values;

  /// Views the f32 tensor `real` as a matrix whose rows are its last axis.
  static WeightMatrix get(const Tensor &real) {
    int64_t depth = real.getShape().back();
    int64_t rows = real.getNumElements() / depth;
    return {rows, depth, 1, rows, real};
  }

  const float *getRow(int64_t row) const {
    return values.getData<float>() + row * depth;
  }
  /// Returns the first input channel that `row` reads.
  int64_t getFirstInput(int64_t row) const {
    return row / groupRows * (depth / taps);
  }
};

/// The values that one number format can give the weights of one matrix. The
/// rounder knows a format only through this interface, and calls `choose`, then
/// `round` or `roundAll`, and then `pack`. `EncodedTensor::decode` unpacks.
class Grid {
public:
  explicit Grid(WeightMatrix weights) : weights(std::move(weights)) {}
  virtual ~Grid() = default;

  /// Chooses the parameters of each block. `importance` weighs the squared
  /// error of each input channel, or is empty if all count alike.
  virtual void choose(ArrayRef<float> importance) = 0;

  /// Returns how many neighbours in a row share parameters that `chooseAgain`
  /// can move, or 0 if it can move none. It divides the depth.
  virtual int64_t getRunLength() const { return 0; }
  /// Refits the parameters of the run that starts at `column` to `values`,
  /// which are its weights as the errors of earlier runs have moved them.
  virtual void chooseAgain(int64_t row, int64_t column, const float *values) {}

  /// Gives one weight the number that is nearest to `value`, and returns what
  /// that number stands for. Threads may round different rows at once.
  virtual float round(int64_t row, int64_t column, float value) = 0;

  /// Rounds all weights at once, for a layer whose inputs are unknown.
  virtual void roundAll() = 0;

  /// Returns the numbers and the parameters as they are stored.
  virtual EncodedTensor pack() const = 0;

  const WeightMatrix weights;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_GRID_H
