//===- PrintPlan.h - What will become of each node ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTPLAN_H
#define QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTPLAN_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// The text of `--print-quantization-plan`. The module does not change.
Expected<std::string> describePlan(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_REPORT_PRINTPLAN_H
