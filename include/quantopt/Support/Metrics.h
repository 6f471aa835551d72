//===- Metrics.h - How close two results are ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_METRICS_H
#define QUANTOPT_SUPPORT_METRICS_H

#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// Sums from which the usual measures of a result against a reference follow.
struct Closeness {
  double reference = 0;
  double actual = 0;
  double product = 0;
  double error = 0;

  /// Compares two tensors, which must have the same shape.
  static Closeness measure(const Tensor &actual, const Tensor &reference);
  Closeness &operator+=(const Closeness &other);

  /// Returns the reference's power over the error's, in dB.
  double getSqnr() const;
  double getCosine() const;
};

/// Returns the index of the largest score for each index of the first axis.
std::vector<int64_t> findTopClasses(const Tensor &scores);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_METRICS_H
