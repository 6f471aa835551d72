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
  /// What each tensor's rounding, and each node's weights, add to the error.
  llvm::StringMap<double> effects;
  /// The fields `worst`, `plans` and `remedy` of the report.
  llvm::json::Array worst, plans;
  llvm::json::Value best = nullptr;
};

/// Has the planner try remedies for the worst roundings, and plans along the
/// curves of speed and size. `verdict` is that of the quantized network of
/// `state`, and `grade` is what the report calls that.
Expected<Remedies> findRemedies(QuantizeState &state, Judge &judge,
                                const Judgement &verdict, Grade grade);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REPORT_REMEDIES_H
