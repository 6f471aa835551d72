//===- Verdict.h - What the check has found ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_VERDICT_H
#define QUANTOPT_QUANTIZATION_VERDICT_H

#include "quantopt/Quantization/QuantizeState.h"
#include "llvm/Support/JSON.h"

namespace quantopt {

/// Returns the result of the check in `quantize`, or null if nothing was
/// checked. docs/Accuracy.md lists the fields.
llvm::json::Value describeCheck(const QuantizeState &state);

/// Emits a remark on the sizes of the files that a quantized model was read
/// from and written to, if the summary is shown or the file has grown.
void reportFileSizes(QuantizeState &state, uint64_t before, uint64_t after);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_VERDICT_H
