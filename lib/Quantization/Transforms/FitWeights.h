//===- FitWeights.h - Quantizes the weights -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_FITWEIGHTS_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_FITWEIGHTS_H

#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// Quantizes the weights of all layers that the plan places, and leaves them in
/// the state for `rewriteQuantized`. If the module has `net.fit_weights`, it
/// rounds each layer against its inputs on samples. It does not change the IR.
Error fitWeights(QuantizeState &state);

/// Reads the samples for running the network node by node. If it `heedsBudget`,
/// it stops where `memory_budget` has no room for more.
Expected<std::vector<Sample>>
loadSamples(QuantizeState &state, SampleSourcePtr samples, bool heedsBudget);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_FITWEIGHTS_H
