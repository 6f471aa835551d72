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
struct OwnSamples;
class Trial;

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
  /// Set once a decoder has written its own text.
  std::shared_ptr<const OwnSamples> ownSamples;
  /// Set once `splitForFitting` has read the samples.
  std::optional<SampleSplit> split;
  /// The samples that the weights of the quantized network were not fitted to.
  SampleSourcePtr unfitted;
  /// What the user's function makes of the float network. Copies share it.
  std::shared_ptr<std::optional<double>> floatScore =
      std::make_shared<std::optional<double>>();

  /// Statistics of version 1 come without a count, and written ones with zero.
  bool ranRealSamples() const {
    return witnesses ? witnesses->numSamples > 0 && !witnesses->areGenerated
                     : !statistics.getLayers().empty();
  }
};

/// What the passes of `--quantize` tell each other, besides the plan.
struct PipelineProgress {
  /// Whether the passes are under way. The statistics are then in the state
  /// alone, and the network has no `net.observe` ops.
  bool isOpen = false;
  /// Whether they will stop before the rewrite.
  bool endsEarly = false;
  /// Whether the network is a copy, of which nothing is reported.
  bool isCopy = false;
  /// Whether a search will judge the copy, which therefore keeps the
  /// configuration of its nodes after the rewrite.
  bool isTrial = false;
  /// The trial that the remaining passes would reproduce. They take over its
  /// results in place of computing them.
  std::shared_ptr<Trial> outcome;
  /// For a trial that may become the outcome, the module after each pass that
  /// has changed it.
  std::optional<llvm::StringMap<mlir::OwningOpRef<mlir::ModuleOp>>> snapshots;
  bool awaitsCheck = false;
  bool areWeightsFitted = false;
  /// If it is set, a pass that fails leaves its error here and emits none.
  Error *failure = nullptr;
};

/// What lasts for one pass.
struct Scratch {
  std::vector<TableChain> tableChains;
  ScaleGroups scaleGroups;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> casts;
};

struct QuantizeState::Parts {
  Subject subject;
  Configuration configuration;
  Evidence evidence;
  PipelineProgress progress;
  Scratch scratch;
  /// The quantized weights, from `fitWeights` until the rewrite takes them.
  std::shared_ptr<ModelWeights> weights;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_STATE_PARTS_H
