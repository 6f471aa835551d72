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

  /// Adds `factor * A'B` to the part from row and column `first`. `A` and `B`
  /// are the same `count` rows, as wide as this is.
  void addMoments(const float *rows, int64_t count, int64_t first,
                  float factor) {
    addMoments(rows, count, first, width, factor);
  }

  /// The moments are the means of `count` observations. `caution` multiplies
  /// the damping, which keeps the weights near their own values. Unless it
  /// `hasErrors`, G is zero and stays so.
  void factorize(int64_t count, float caution = 1, bool hasErrors = true);

  using Visitor = llvm::function_ref<void(
      int64_t input, llvm::MutableArrayRef<float> changes)>;

  /// Calls `round` for each input, the last first, with the best change of the
  /// weight of each of `count` outputs from `first` on. It puts the changes
  /// that it has made in their place. Unless `runLength` is 0, `foresee` comes
  /// before each such run of inputs. It gets the first, and the changes as
  /// `[input][output]` that would be best if the run needed no rounding.
  void settle(int64_t first, int64_t count, Visitor round, int64_t runLength,
              Visitor foresee);

  const int64_t depth, width;
  const unsigned threads;

private:
  void addMoments(const float *rows, int64_t count, int64_t first, int64_t last,
                  float factor);

  std::vector<float> values;
};

/// The order of the inputs, in which the strongest go last.
std::vector<int64_t> orderByPower(llvm::ArrayRef<float> powers);

} // namespace quantopt

#endif // QUANTOPT_CALIBRATION_NORMALEQUATIONS_H
