//===- NormalEquations.h - Rounding by least squares ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_CALIBRATION_NORMALEQUATIONS_H
#define QUANTOPT_CALIBRATION_NORMALEQUATIONS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <vector>

namespace quantopt {

/// With H = R'R the moments of a layer's inputs, and G their moments with the
/// error that the inputs already cause, the error of a change E in the weights
/// is |R E - Y|^2, where R'Y = G. R is triangular, so the last row of E settles
/// first, and each one above makes up for those below it.
///
/// This holds `[H | G]` above the diagonal, which becomes `[R | Y]`.
class NormalEquations {
public:
  NormalEquations(int64_t depth, int64_t outputs, unsigned threads)
      : depth(depth), width(depth + outputs), threads(threads),
        values(depth * width) {}

  float *at(int64_t row, int64_t column) {
    return &values[row * width + column];
  }
  const float *at(int64_t row, int64_t column) const {
    return &values[row * width + column];
  }

  /// Adds `factor * X'X` to the part from row and column `first` on, where X is
  /// the `count` rows of `width` elements at `rows`.
  void addMoments(const float *rows, int64_t count, int64_t first,
                  float factor) {
    addMoments(rows, count, first, width, factor);
  }

  /// Damps H, and turns `[H | G]` into `[R | Y]`. The moments must be the means
  /// of `count` observations. `caution` multiplies the damping, which keeps the
  /// weights near their float values. Without `hasErrors`, G must be zero.
  void factorize(int64_t count, float caution = 1, bool hasErrors = true);

  using Visitor = llvm::function_ref<void(
      int64_t input, llvm::MutableArrayRef<float> changes)>;

  /// Solves for the `count` outputs from `first` on. It calls `round` for each
  /// input, the last first, with the best change of each output's weight, and
  /// `round` overwrites these with the changes that it has made. Unless
  /// `runLength` is 0, `foresee` is called before each run of that many inputs.
  /// It gets the run's first input, and the changes as `[input][output]` that
  /// would be best if the run needed no rounding.
  void settle(int64_t first, int64_t count, Visitor round, int64_t runLength,
              Visitor foresee);

  const int64_t depth, width;
  const unsigned threads;

private:
  void addMoments(const float *rows, int64_t count, int64_t first, int64_t last,
                  float factor);

  std::vector<float> values;
};

/// Returns the indices of the inputs in the order of increasing power.
std::vector<int64_t> orderByPower(llvm::ArrayRef<float> powers);

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_NORMALEQUATIONS_H
