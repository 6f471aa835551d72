//===- OwnSamples.h - A decoder's own text as samples ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_OWNSAMPLES_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_OWNSAMPLES_H

#include "quantopt/Quantization/QuantizeState.h"

#include <set>

namespace quantopt {

struct OwnSamples {
  /// Statistics need only the first few.
  SampleSourcePtr all, toCalibrate;
  /// The hashes of those of a kind that the others lack.
  std::set<uint64_t> otherKind;
};

/// Whether the configuration asks for such text, and the network can write it.
bool wantsOwnText(const QuantizeState &state);

/// Lets the network write, unless it has. The state keeps the result.
Expected<const OwnSamples *> getOwnSamples(QuantizeState &state);

bool isOfOtherKind(const Sample &sample, const QuantizeState &state);

/// Whether a model is so large that it gets less text and a cheaper fit.
bool hasManyWeights(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_OWNSAMPLES_H
