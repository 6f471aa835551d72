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

/// What a target lacks, and the key that asks for it.
struct TargetConflict {
  StringRef key;
  std::string message;
};

/// Checks `node` against `types` and the target's rules for zero points.
std::optional<TargetConflict> findConflict(const Target &target,
                                           const Target::Types &types,
                                           const NodeConfig &node,
                                           bool hasWeights);

void dropZeroPointIfLacking(const Target &target, NodeConfig &node);

/// Makes the defaults follow `target`, and fails on a key that contradicts it.
Error fitToTarget(QuantConfig &config, const Target &target,
                  mlir::MLIRContext &context);

/// Respells the nodes that `target` can run only in another form. Returns
/// whether there were any.
bool legalizeForTarget(mlir::func::FuncOp network, const Target &target);

/// The samples that calibration runs.
Expected<SampleSourcePtr> openCalibrationSamples(QuantizeState &state);

/// How many samples to run at once, where 0 means one for each core.
unsigned getNumThreads(const QuantizeState &state);

/// Matches the overrides and the float node list to the nodes.
Error attachNodeConfigs(QuantizeState &state);

/// Decides which nodes are quantized, and why the others are not.
Error placeNodes(QuantizeState &state);

/// Emits one remark for each reason to stay in float.
void reportFloatNodes(const QuantizeState &state);

/// A hash of the graph and the weights that ignores how constants are named,
/// ordered or shared.
std::string computeFingerprint(mlir::func::FuncOp network);

/// Evens out the ranges of channels by moving factors into the weights on both
/// sides. Updates the statistics to match.
void equalizeChannels(QuantizeState &state);

class ChannelClasses;

/// The factor that `equalizeChannels` puts on each class. No channel outgrows
/// the range of its tensor.
std::vector<float>
chooseChannelFactors(const ChannelClasses &classes,
                     const llvm::DenseSet<mlir::Operation *> &adapters,
                     QuantizeState &state);

/// Whether the model itself quantizes `value`, or has just dequantized it.
bool isGiven(mlir::Value value);

/// Whether `op` picks rows of a constant table.
bool isEmbedding(mlir::Operation *op);

/// Gives each row of the table a scale, and returns the float result.
Expected<mlir::Value> quantizeEmbedding(mlir::Operation *op,
                                        const NodeConfig &config,
                                        mlir::OpBuilder &builder);

/// Gives each activation a scale group.
Error formScaleGroups(QuantizeState &state);

/// Clusters the table chains, if there is a budget or a tolerance.
Error shareTables(QuantizeState &state);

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

/// The parameters of the bias and of the sums of `op`, whose input and weights
/// are quantized, with channels on `axis`.
QuantParams getSumParams(net::WeightedOpInterface op, size_t axis);

/// Quantizes the float constant that is the bias of such an op.
Expected<mlir::Value> createIntegerBias(net::WeightedOpInterface op,
                                        mlir::OpBuilder &builder);

/// For each output channel, the largest magnitude that any partial sum can
/// have. `bias` is real.
std::vector<double> boundSums(const net::FilterLayout &filters,
                              const QuantizedWeights &weights,
                              const QuantParams &input, ArrayRef<float> bias);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_PHASES_H
