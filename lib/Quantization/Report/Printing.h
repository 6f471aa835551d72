//===- Printing.h - The texts of the passes that print --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTING_H
#define QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTING_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Returns the text of `--print-quantization-plan`. The module does not change.
Expected<std::string> describePlan(QuantizeState &state);

/// Returns the text of `--print-costs`.
Expected<std::string> describeCosts(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTING_H
