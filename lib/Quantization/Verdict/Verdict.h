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

/// Returns the one sentence that the summary, the report and Python all give.
std::string describeVerdict(const CheckResult &check);
/// Returns "good", "fair" or "poor", or "unchecked" if no output could be
/// reached.
StringRef getGrade(const CheckResult &check);

/// Whether a good verdict is printed. Only `summary=false` hides it.
bool showsGoodVerdict(const QuantConfig &config);

/// Prints the verdict, after the other figures if `isVerbose`. With
/// `check=error` it fails on a poor result, and where nothing was checked.
Error reportCheck(const QuantizeState &state, bool isVerbose);

/// Rounds `sqnr` for JSON. Returns null for an exact result, or for a figure
/// that is not finite.
llvm::json::Value toDecibels(double sqnr);

/// Returns the KL divergence of the tokens, or null if no output scores tokens.
llvm::json::Value describeDivergence(const CheckResult &check);
/// Returns how often the top token or class agrees with float. It is null
/// unless an output scores tokens, or the first output is a matrix.
llvm::json::Value describeAgreement(const CheckResult &check);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_VERDICT_VERDICT_H
