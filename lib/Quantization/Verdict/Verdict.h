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

/// The one sentence that the summary, the report and Python all give.
std::string describeVerdict(const CheckResult &check);
/// "good", "fair", "poor", or "unchecked" if no output could be reached.
StringRef getGrade(const CheckResult &check);

/// Prints the verdict, after the other figures if `isVerbose`. With
/// `check=error` it fails on a poor result, and where nothing was checked.
Error reportCheck(const QuantizeState &state, bool isVerbose);

/// Null stands for no error at all, or for a figure that is no number.
llvm::json::Value toDecibels(double sqnr);

/// Null unless the first output scores tokens.
llvm::json::Value describeDivergence(const CheckResult &check);
/// Null unless the first output is a matrix or scores tokens.
llvm::json::Value describeAgreement(const CheckResult &check);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_VERDICT_VERDICT_H
