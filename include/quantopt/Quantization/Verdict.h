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

/// What `quantize` has found on checking its result, or null if it has checked
/// nothing. docs/Accuracy.md lists the fields.
llvm::json::Value describeCheck(const QuantizeState &state);

/// With the summary, or if the file has grown, a remark on the sizes of the
/// files that a quantized model was read from and written to.
void reportFileSizes(QuantizeState &state, uint64_t before, uint64_t after);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_VERDICT_H
