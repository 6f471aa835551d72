//===- Verdict.h - What the check has found, in words ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_VERDICT_VERDICT_H
#define QUANTOPT_LIB_QUANTIZATION_VERDICT_VERDICT_H

#include "Search/Check.h"
#include "llvm/Support/JSON.h"

namespace quantopt {

/// One or two sentences on how good `check` is.
std::string describeVerdict(const CheckResult &check);
/// "good", "fair", "poor", or "unchecked" if no output could be reached.
StringRef getGrade(const CheckResult &check);

/// Prints the figures if `isVerbose`, and warns of a poor result. With
/// `check=error` it fails on one, and where nothing was checked.
Error reportCheck(const QuantizeState &state, bool isVerbose);

/// Null stands for no error at all, or for a figure that is no number.
llvm::json::Value toDecibels(double sqnr);

/// Null unless the first output scores tokens.
llvm::json::Value describeDivergence(const CheckResult &check);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_VERDICT_VERDICT_H
