//===- Blame.h - What each rounding does to the outputs -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_BLAME_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_BLAME_H

#include "Judge/Judge.h"
#include "Search/Simulation.h"

namespace quantopt {

/// Returns the roundings of the quantized network of `state`. It runs nothing,
/// so their effects are just their shares of the local noise.
std::vector<RoundingSite> listRoundings(QuantizeState &state);

/// Returns the roundings with their measured effects. `judgement` is that of
/// the quantized network, and tells which samples to run and which outputs
/// matter. Each sample takes as long as about ten runs, however deep the
/// network is.
Expected<std::vector<RoundingSite>> blameRoundings(QuantizeState &state,
                                                   const Judge &judge,
                                                   const Judgement &judgement);

/// Does `blameRoundings` on up to `numSamples` samples.
Expected<std::vector<RoundingSite>> blameOnSamples(QuantizeState &state,
                                                   const Judge &judge,
                                                   const Judgement &judgement,
                                                   size_t numSamples);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_BLAME_H
