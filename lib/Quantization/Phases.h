//===- Phases.h - The parts that the passes are made of -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_PHASES_H
#define QUANTOPT_LIB_QUANTIZATION_PHASES_H

#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Quantization/QuantizeState.h"

// All of these need a network without `net.observe` ops.

namespace quantopt {

/// Matches the overrides and the float node list to the nodes.
Error attachNodeConfigs(QuantizeState &state);

/// Decides which nodes are quantized, and why the others are not.
void placeNodes(QuantizeState &state);

/// A hash of the graph and the weights that ignores how constants are named,
/// ordered or shared.
std::string computeFingerprint(mlir::func::FuncOp network);

/// Evens out the ranges of channels by moving factors into the weights on both
/// sides. Updates the statistics to match.
void equalizeChannels(QuantizeState &state);

class ChannelClasses;

/// The factor that `equalizeChannels` puts on each class. No channel outgrows
/// the range of its tensor.
std::vector<float> chooseChannelFactors(const ChannelClasses &classes,
                                        QuantizeState &state);

/// Gives each activation a scale group.
Error formScaleGroups(QuantizeState &state);

/// The quantized constants of one weighted op.
struct QuantizedWeights {
  QuantParams params;
  Tensor stored;
};

/// Quantizes the constant weights of `op`. `input` is null for a weight-only
/// op. Scales widen as far as the bias and the accumulator need.
Expected<QuantizedWeights> quantizeWeights(net::WeightedOpInterface op,
                                           const QuantParams *input,
                                           const QuantizeState &state);

/// The parameters of the bias and of the sums of `op`, with channels on `axis`.
QuantParams getSumParams(net::WeightedOpInterface op, const QuantParams &input,
                         const QuantParams &weights, size_t axis);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PHASES_H
