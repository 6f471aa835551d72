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

/// Does the work of `--configure`, and emits its own diagnostics.
mlir::LogicalResult configureNetwork(QuantizeState &state,
                                     ArrayRef<Setting> options);

/// Statistics that are `given` take the place of samples.
Error calibrateNetwork(QuantizeState &state,
                       std::optional<StatisticsFile> given = {});
/// Replaces the statistics of a trial's `copy` by those of `samples`.
Error recalibrate(QuantizeState &copy, SampleSourcePtr samples);

/// Fails on a goal for accuracy if a layer would be quantized where the check
/// cannot see its error.
Error checkGoalIsMeasurable(const QuantizeState &state);

/// Fails if a network that was just configured is sure not to convert to TOSA
/// once it is quantized. The conversion itself finds the rarer obstacles.
Error checkCanBecomeTosa(QuantizeState &state);

/// Whether calibration skips the tensors that layers with blocks do not need.
bool observesLayersOnly(const QuantConfig &config);

/// Fails if a pass of `--quantize` has built on the configuration and the
/// statistics, which then cannot change.
Error checkNoStepHasRun(const QuantizeState &state);

/// Takes back what `chooseDecoderDefaults` has set, so that the keys of a
/// second `--configure` act as if the first had been given them.
void dropDecoderDefaults(QuantConfig &config);

/// Gives a decoder blocks with dynamic activations, because no static range
/// suits every prompt. It does nothing if the user has chosen a scheme, or if
/// the target lacks blocks.
Error chooseDecoderDefaults(QuantizeState &state);

/// Returns the key that selects the target's best scheme that needs no samples.
/// It is empty if there is no such scheme, or if the user's keys need ranges.
StringRef findSampleFreeKey(const QuantizeState &state);

// The remaining functions need a network without `net.observe` ops.

/// Returns whether it changed any node. It emits its own diagnostics.
mlir::FailureOr<bool> legalizeForTarget(QuantizeState &state);

/// Matches the overrides and the float node list to the nodes.
Error attachNodeConfigs(QuantizeState &state);
/// Returns the names of the tensors that an override matches, or that have a
/// configuration of their own.
Expected<llvm::StringSet<>> findOverriddenNames(const QuantizeState &state);

/// Returns the values that each name, glob or op kind selects.
Expected<SmallVector<SmallVector<mlir::Value>>>
selectValues(const QuantizeState &state, ArrayRef<std::string> patterns);

/// Changes `config` to a scheme that needs no statistics.
NodeConfig withoutStatistics(NodeConfig config);

/// Gives the layers at which calibration has stopped a scheme that needs no
/// statistics.
void fallBackOnWeights(QuantizeState &state);

/// Says how `node` will run and why, as in "in float: the configuration says
/// so".
std::string explainPlacement(mlir::Operation *node, const QuantizeState &state);

/// Returns the scale group that `value` has unless it shares another tensor's.
ScaleGroups::Group makeOwnGroup(mlir::Value value, const QuantizeState &state);

/// Returns ranges for the masks and the masked scores, which end where the
/// softmax gives zero anyway. It also clamps constant masks to such a range.
llvm::DenseMap<mlir::Value, Range> limitMasks(QuantizeState &state);

/// Each warns of the keys that were set and have no effect. The first covers
/// the keys about samples, and the second covers all other keys.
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
