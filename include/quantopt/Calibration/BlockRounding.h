//===- BlockRounding.h - Weights in packed blocks ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_BLOCKROUNDING_H
#define QUANTOPT_CALIBRATION_BLOCKROUNDING_H

#include "quantopt/Calibration/NormalEquations.h"
#include "quantopt/Kernels/Encoding.h"

namespace quantopt {

/// What a layer has read, after the quantized layers before it and in float.
class InputMoments {
public:
  InputMoments(int64_t depth, unsigned threads)
      : sums(depth, depth, threads), threads(threads) {}

  /// Both are row-major f32 of one shape, which ends in the depth.
  void add(const Tensor &actual, const Tensor &reference);

  bool isEmpty() const { return count == 0; }

private:
  friend class BlockRounder;

  /// Of the inputs with themselves, and with their errors.
  NormalEquations sums;
  int64_t count = 0;
  unsigned threads;
};

/// Fills a `EncodedTensor` with a few rows at a time. `rows` is an f32 matrix
/// that starts at row `first` of the whole.
class BlockRounder {
public:
  BlockRounder(EncodedTensor packed, bool searchesScales, float leastScale)
      : packed(std::move(packed)), searchesScales(searchesScales),
        leastScale(leastScale) {}

  /// Rounds to nearest. `powers` weighs the columns, or is empty.
  void round(const Tensor &rows, int64_t first, ArrayRef<float> powers) const;

  /// Rounds as `roundSecondOrder` does.
  void fit(const Tensor &rows, int64_t first,
           const InputMoments &moments) const;

private:
  /// Sets the scales of a row, and returns its zero points.
  std::vector<uint8_t> chooseGrids(ArrayRef<float> values,
                                   ArrayRef<float> powers, int64_t row) const;

  EncodedTensor packed;
  bool searchesScales;
  float leastScale;
};

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_BLOCKROUNDING_H
