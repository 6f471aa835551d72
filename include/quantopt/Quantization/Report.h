//===- Report.h - Where the error of a network is ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_REPORT_H
#define QUANTOPT_QUANTIZATION_REPORT_H

#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Quantization/Verdict.h"
#include "llvm/Support/JSON.h"

namespace quantopt {

struct ReportOptions {
  /// If this is null, the report uses the calibration samples.
  SampleSourcePtr samples;
  size_t maxSamples = 32;
};

/// Runs the float and the quantized network side by side. Either `quantize` has
/// just run on `state`, or `state` is calibrated, and a copy is quantized.
/// docs/Accuracy.md lists the fields.
Expected<llvm::json::Value> buildReport(QuantizeState &state,
                                        const ReportOptions &options = {});

/// Returns the report as one HTML page that needs no other file.
std::string renderReport(const llvm::json::Value &report);

/// Fails if `writeReport` could not write to `path`, so that no work is wasted.
Error claimReport(StringRef path);

/// Writes JSON to a `.json` path. Any other path gets the page, with the JSON
/// in a file beside it.
Error writeReport(const llvm::json::Value &report, StringRef path);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_REPORT_H
