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
  /// Null for the calibration samples.
  SampleSourcePtr samples;
  size_t maxSamples = 32;
};

/// Runs the float and the quantized network side by side. `state` is one that
/// `quantize` has just run on, or a calibrated one, of which a copy is
/// quantized. docs/Accuracy.md lists the fields.
Expected<llvm::json::Value> buildReport(QuantizeState &state,
                                        const ReportOptions &options = {});

/// One page that needs no other file.
std::string renderReport(const llvm::json::Value &report);

/// Fails if `writeReport` could not write to `path`, so that no work is wasted.
Error claimReport(StringRef path);

/// Writes JSON to a `.json` path. Any other gets the page, and the JSON beside
/// it.
Error writeReport(const llvm::json::Value &report, StringRef path);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_REPORT_H
