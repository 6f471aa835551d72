//===- Remedies.h - Other plans that a report offers ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REPORT_REMEDIES_H
#define QUANTOPT_LIB_QUANTIZATION_REPORT_REMEDIES_H

#include "Judge/Judge.h"
#include "llvm/Support/JSON.h"

namespace quantopt {

struct Remedies {
  /// Maps a name to the share of the error that the rounding of its tensor and
  /// its weights causes.
  llvm::StringMap<double> effects;
  /// The fields `worst`, `plans` and `remedy` of the report.
  llvm::json::Array worst, plans;
  llvm::json::Value best = nullptr;
};

/// Has the planner try remedies for the worst roundings, and plans along the
/// curves of speed and size. `verdict` judges the quantized network of `state`,
/// and `grade` is the grade that the report gives it.
Expected<Remedies> findRemedies(QuantizeState &state, Judge &judge,
                                const Judgement &verdict, Grade grade);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REPORT_REMEDIES_H
