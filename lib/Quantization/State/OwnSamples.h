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
  /// `toCalibrate` is the first few of `all`, since statistics need no more.
  SampleSourcePtr all, toCalibrate;
  /// These are the hashes of the samples of a kind of text, such as code, that
  /// the other samples lack.
  std::set<uint64_t> otherKind;
};

/// Whether the configuration asks for a decoder's own text, and the network can
/// write it.
bool wantsOwnText(const QuantizeState &state);

/// Lets the network write its text on the first call. The state keeps the
/// result.
Expected<const OwnSamples *> getOwnSamples(QuantizeState &state);

bool isOfOtherKind(const Sample &sample, const QuantizeState &state);

/// Whether a model is so large that it gets less text and a cheaper fit.
bool hasManyWeights(mlir::func::FuncOp network);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_OWNSAMPLES_H
