//===- PrintCosts.h - The expected time of each node ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTCOSTS_H
#define QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTCOSTS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// The text of `--print-costs`.
Expected<std::string> describeCosts(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTCOSTS_H
