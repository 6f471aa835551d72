//===- Parts.h - What a QuantizeState is made of --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_STATE_PARTS_H
#define QUANTOPT_LIB_QUANTIZATION_STATE_PARTS_H

#include "State/Configuration.h"
#include "State/SampleSets.h"
#include "quantopt/Calibration/Witnesses.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

struct CheckResult;
class ModelWeights;

/// The module that the passes work on.
struct Subject {
  /// The one that the passes run on, and the one that holds the network.
  mlir::ModuleOp root, module = root;
  mlir::func::FuncOp network;
  QuantizeState::Stage stage = QuantizeState::Stage::Float;
  /// The float network that the rewrite started from.
  mlir::OwningOpRef<mlir::func::FuncOp> reference;
  /// A copy from before the first transform, on which the report tries
  /// remedies.
  std::shared_ptr<QuantizeState> origin;
  /// How near the quantized network is to float, once that is measured.
  std::shared_ptr<const CheckResult> check;
};

/// What is known of the values that flow through the network.
struct Evidence {
  DynamicRangeCalibrator statistics;
  bool areStatisticsImported = false;
  /// Whether nothing but `--quantize` will read the statistics, under the
  /// configuration that they are gathered with.
  bool hasOneUse = false;
  /// Null without statistics, and for those of version 1. Behind those that a
  /// person wrote there is no sample.
  std::shared_ptr<const Witnesses> witnesses;
  /// Why the witnesses could not be read again, if that was tried and failed.
  std::string whyWitnessesLack;
  SampleSourcePtr samples;
  /// Whether `samples` are noise.
  bool areSamplesGenerated = false;
  /// Set once `splitForFitting` has read the samples.
  std::optional<SampleSplit> split;
};

/// What the passes have decided, for the rewrite to carry out.
struct QuantizationPlan {
  llvm::DenseMap<mlir::Operation *, Placement> placements;
  llvm::MapVector<mlir::Operation *, StringRef> floatNodes;
  std::vector<TableChain> tableChains;
  ScaleGroups scaleGroups;
};

/// What lasts for one walk of the rewrite.
struct WalkMemory {
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> casts;
};

struct QuantizeState::Parts {
  Subject subject;
  Configuration configuration;
  Evidence evidence;
  QuantizationPlan plan;
  WalkMemory walk;
  /// The quantized weights, from `fitWeights` until the rewrite takes them.
  std::shared_ptr<ModelWeights> weights;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_PARTS_H
