//===- WeightRounding.h - Chooses the integers of weights -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_WEIGHTROUNDING_H
#define QUANTOPT_CALIBRATION_WEIGHTROUNDING_H

#include "quantopt/Support/QuantParams.h"

namespace quantopt {

/// Weights with a row for each output, in which the taps of each input are
/// neighbours.
struct WeightMatrix {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t taps = 1;
  /// The rows of one group of a convolution, which read the same inputs.
  int64_t groupRows = 0;
  std::vector<float> values;
  /// The scale of each element if there are blocks. Otherwise empty, and the
  /// rows take the scales in turn.
  std::vector<int32_t> scaleIndices;

  size_t getScaleIndex(int64_t row, int64_t column,
                       const QuantParams &params) const {
    return scaleIndices.empty() ? row % params.scales.size()
                                : scaleIndices[row * depth + column];
  }
  /// The first input channel that `row` reads.
  int64_t getFirstInput(int64_t row) const {
    return row / groupRows * (depth / taps);
  }
};

/// Moves each scale to where the error is least. `powers` weighs the input
/// channels, or is empty. No scale falls below its entry in `floors`.
void searchScales(const WeightMatrix &weights, ArrayRef<float> powers,
                  ArrayRef<float> floors, QuantParams &params);

/// For each scale, the least at which no two neighbouring products leave 16
/// bits, if each input channel stays within its entry in `peaks`. Neighbours
/// are as in a channels-last kernel.
std::vector<float> findUnsaturatedScales(const WeightMatrix &weights,
                                         ArrayRef<float> peaks,
                                         const QuantParams &params);

/// With `mayPadTaps`, also for a kernel that starts the pairs anew at each tap.
std::vector<float> findUnsaturatedScales(const WeightMatrix &weights,
                                         ArrayRef<float> peaks,
                                         const QuantParams &params,
                                         bool mayPadTaps);

/// Rounds to nearest, but makes the errors within each filter cancel, as
/// neighbouring pixels are alike. Returns steps from the zero point.
std::vector<float> roundFilters(const WeightMatrix &weights,
                                const QuantParams &params);

/// What one group of rows has read: `[observations][depth]`.
struct LayerInputs {
  std::vector<float> actual;
  /// What it reads in the float network.
  std::vector<float> reference;
};

/// Rounds one column of a group at a time, and lets the others make up for its
/// error and for that of the inputs: GPTQ, with a least-squares target. Writes
/// the group's `steps`. Unless `shifts` is empty, it gets what to add to the
/// bias of each of the group's rows.
void roundSecondOrder(const WeightMatrix &weights, int64_t group,
                      LayerInputs inputs, const QuantParams &params,
                      unsigned threads, llvm::MutableArrayRef<float> steps,
                      llvm::MutableArrayRef<float> shifts);

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_WEIGHTROUNDING_H
