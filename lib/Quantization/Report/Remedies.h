//===- Remedies.h - The layers at fault, and what helps -------------------===//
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
  /// The fields `worst` and `remedy` of the report.
  llvm::json::Array worst;
  llvm::json::Value best = nullptr;
};

/// `verdict` is that of the quantized network of `state`.
Expected<Remedies> findRemedies(QuantizeState &state, Judge &judge,
                                const Judgement &verdict);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REPORT_REMEDIES_H
