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

  /// The tensors have one shape.
  static Closeness measure(const Tensor &actual, const Tensor &reference);
  Closeness &operator+=(const Closeness &other);

  /// The reference's power over the error's, in dB.
  double getSqnr() const;
  double getCosine() const;
};

/// The index of the largest score for each index of the first axis.
std::vector<int64_t> findTopClasses(const Tensor &scores);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_METRICS_H
