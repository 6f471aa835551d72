//===- FormatTimes.h - The time that GGUF's formats may take --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PLANNER_FORMATTIMES_H
#define QUANTOPT_LIB_QUANTIZATION_PLANNER_FORMATTIMES_H

#include "quantopt/Quantization/Target.h"

namespace quantopt {

/// The matrices that get one format together.
struct FormatLoad {
  int64_t depth = 0;
  double weights = 0, multiplyAdds = 0;
  /// Whether the matrices are an embedding table, or score the tokens.
  bool facesTokens = false;
};

/// Returns the time that the matrices may take if they have `bytes` together.
/// It follows from what llama.cpp's own file of that size would take.
double findAllowedTime(ArrayRef<FormatLoad> loads, double bytes,
                       const Target &target);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PLANNER_FORMATTIMES_H
