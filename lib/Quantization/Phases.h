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

/// Respells the nodes that `target` can run, or run well, only in another form.
/// Returns whether there were any.
bool legalizeForTarget(mlir::func::FuncOp network, const Target &target,
                       const NodeConfig &config);

/// All that the configuration names. The state keeps them.
Expected<SampleSourcePtr> findSamples(QuantizeState &state);

/// The samples that calibration runs. They may be a stream of unknown size.
Expected<SampleSourcePtr> streamCalibrationSamples(QuantizeState &state);

/// The same, with their size known.
Expected<SampleSourcePtr> openCalibrationSamples(QuantizeState &state);

/// They are in memory, in the order of their contents' hashes, so that no
/// result depends on the order in which they were given.
struct SampleSplit {
  SampleSourcePtr all, toFit, setAside;
};

/// Sets one in `numParts` of the calibration samples aside.
Expected<SampleSplit> splitSamples(QuantizeState &state, size_t numParts = 5);

/// How many samples to run at once, where 0 means one for each core.
unsigned getNumThreads(const QuantizeState &state);

/// How many layers to work on at once, each of which takes a few copies of its
/// weights.
unsigned getNumWeightThreads(const QuantizeState &state);

/// Matches the overrides and the float node list to the nodes.
Error attachNodeConfigs(QuantizeState &state);

/// Decides which nodes are quantized, and why the others are not.
Error placeNodes(QuantizeState &state);

void reportFloatNodes(ArrayRef<mlir::Operation *> nodes, StringRef reason);

/// Dynamic extents count as 1.
double countMultiplyAdds(net::WeightedOpInterface op);

/// Of the constants and their scales, with narrow integers packed.
double countBytes(mlir::func::FuncOp network);

struct Summary {
  double bytes = 0;
  /// Of the multiply-adds.
  double integerShare = 0;
  llvm::MapVector<StringRef, SmallVector<mlir::Operation *>> floatNodes;

  static Summary of(mlir::func::FuncOp network);
};

/// The part of `range` outside of which no reader of `value` tells values
/// apart.
Range findLiveRange(mlir::Value value, Range range, int64_t bits);

/// Clips the statistics of a tensor where all its readers are flat.
void trimFlatTails(QuantizeState &state);

/// `--quantize`, without its remarks.
Error quantizeNetwork(QuantizeState &state);

/// All of `--quantize` for one configuration. If there are samples `toFit`, the
/// walk rounds each layer against its inputs on those.
Error rewriteNetwork(QuantizeState &state,
                     const SampleSourcePtr &toFit = nullptr);

/// `effort=high`: tries candidates, and leaves the best in `state`.
Error quantizeWithEffort(QuantizeState &state);

/// Adds the overrides that meet the configuration's goal most cheaply.
Error chooseMixedPrecision(QuantizeState &state);

/// A hash of the graph and the weights that ignores how constants are named,
/// ordered or shared.
std::string computeFingerprint(mlir::func::FuncOp network);

/// Evens out the ranges of channels by moving factors into the weights on both
/// sides. Updates the statistics to match.
void equalizeChannels(QuantizeState &state);

/// Whether `op` is a multiplication that `equalizeChannels` has added.
bool isAdapter(mlir::Operation *op);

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

/// Gives each activation a scale group.
Error formScaleGroups(QuantizeState &state);

/// Clusters the table chains, if there is a budget or a tolerance.
Error shareTables(QuantizeState &state);

/// The quantized constants of one weighted op.
struct QuantizedWeights {
  QuantParams params;
  Tensor stored;
  /// What to add to the bias of each output; may be empty.
  std::vector<float> biasShifts;
};

/// What is known of the input of a weighted op. Each may be null.
struct WeightContext {
  /// Null for a weight-only op.
  const QuantParams *input = nullptr;
  const TensorStatistics *statistics = nullptr;
  /// Its floats on each sample, after the quantized layers and the float ones.
  const std::vector<Tensor> *actual = nullptr, *reference = nullptr;
};

/// Quantizes the constant weights of `op`. Scales widen as far as the bias and
/// the accumulator need.
Expected<QuantizedWeights> quantizeWeights(net::WeightedOpInterface op,
                                           const WeightContext &context,
                                           const QuantizeState &state);

/// Gives each row of the table of the embedding `op` a scale.
Expected<QuantizedWeights> quantizeTable(mlir::Operation *op,
                                         const NodeConfig &config);

/// Makes `op` read the quantized `table`, and returns the float result.
mlir::Value rewriteEmbedding(mlir::Operation *op, const QuantizedWeights &table,
                             mlir::OpBuilder &builder);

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
