//===- Transforms.h - The work of the passes before the rewrite -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_TRANSFORMS_H
#define QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_TRANSFORMS_H

#include "quantopt/Calibration/StatisticsFile.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "llvm/ADT/StringSet.h"

namespace quantopt {

// Passes.td describes each pass.

/// It emits its own diagnostics.
mlir::LogicalResult configureNetwork(QuantizeState &state,
                                     ArrayRef<Setting> options);

/// Statistics that are `given` take the place of samples.
Error calibrateNetwork(QuantizeState &state,
                       std::optional<StatisticsFile> given = {});
/// Gives a copy, whose passes are under way, the statistics of other samples.
Error recalibrate(QuantizeState &copy, SampleSourcePtr samples);

/// Fails on a goal for accuracy if a layer would be quantized where the check
/// cannot see its error.
Error checkGoalIsMeasurable(const QuantizeState &state);

/// Fails if a network that was just configured is sure not to convert to TOSA
/// once it is quantized. The conversion itself finds the rarer obstacles.
Error checkCanBecomeTosa(QuantizeState &state);

/// Whether calibration leaves out the tensors that blocks have no use for.
bool observesLayersOnly(const QuantConfig &config);

/// Fails if a pass of `--quantize` has built on the configuration and the
/// statistics, which then cannot change.
Error checkNoStepHasRun(const QuantizeState &state);

/// Takes back what `chooseDecoderDefaults` has set, so that further keys act as
/// if they had come with the first.
void dropDecoderDefaults(QuantConfig &config);

/// No one range holds for a decoder's activations, whatever the prompt. So it
/// gets blocks, unless the user has chosen a scheme or the target lacks them.
Error chooseDecoderDefaults(QuantizeState &state);

/// The key that selects the target's best scheme among those that need no
/// samples. It is empty if there is none, or if the user asks for ranges.
StringRef findSampleFreeKey(const QuantizeState &state);

// The rest need a network without `net.observe` ops.

/// Returns whether it changed any node. It emits its own diagnostics.
mlir::FailureOr<bool> legalizeForTarget(QuantizeState &state);

/// Matches the overrides and the float node list to the nodes.
Error attachNodeConfigs(QuantizeState &state);
/// The names of the tensors that they match.
Expected<llvm::StringSet<>> findOverriddenNames(const QuantizeState &state);

/// The values that each name, glob or op kind selects.
Expected<SmallVector<SmallVector<mlir::Value>>>
selectValues(const QuantizeState &state, ArrayRef<std::string> patterns);

/// What is left of `config` for a node that has no statistics.
NodeConfig withoutStatistics(NodeConfig config);

/// Gives the layers at which calibration has stopped a scheme that needs no
/// statistics.
void fallBackOnWeights(QuantizeState &state);

/// How `node` will run and why, as "in float: the configuration says so".
std::string explainPlacement(mlir::Operation *node, const QuantizeState &state);

/// The scale group that `value` has unless it shares another's.
ScaleGroups::Group makeOwnGroup(mlir::Value value, const QuantizeState &state);

/// Ranges for the masks and the masked scores, which end where the softmax
/// gives zero anyway. Constant masks are clamped to theirs.
llvm::DenseMap<mlir::Value, Range> limitMasks(QuantizeState &state);

/// Warns of each key that was set, and that nothing uses: of those on samples,
/// or of all others.
void warnOfUnusedSampleKeys(QuantizeState &state);
void warnOfUnusedKeys(QuantizeState &state);

/// Places the nodes to see where they would go, and logs nothing.
Error placeQuietly(QuantizeState &state);

Error stretchAttention(QuantizeState &state);
Error placeNodes(QuantizeState &state);
Error trimFlatTails(QuantizeState &state);
Error equalizeChannels(QuantizeState &state);
Error chooseScales(QuantizeState &state);
Error shareTables(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRANSFORMS_TRANSFORMS_H
