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
  /// The passes run on `root`. `module` holds the network, and may be nested in
  /// `root`.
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
  /// Whether only `--quantize` will read the statistics, and with the same
  /// configuration, so that calibration can skip the rest.
  bool hasOneUse = false;
  /// The witnesses are null without statistics, and for statistics of version
  /// 1. Hand-written statistics have witnesses without samples.
  std::shared_ptr<const Witnesses> witnesses;
  /// Why the witnesses could not be read again, if that was tried and failed.
  std::string whyWitnessesLack;
  SampleSourcePtr samples;
  /// Whether `samples` are noise.
  bool areSamplesGenerated = false;
  /// This is set once a decoder has written its own text.
  std::shared_ptr<const OwnSamples> ownSamples;
  /// This is set once `splitForFitting` has read the samples.
  std::optional<SampleSplit> split;
  /// The samples that the weights of the quantized network were not fitted to.
  SampleSourcePtr unfitted;
  /// This caches the score that `Host::evaluate` gives the float network.
  /// Copies of the network share it.
  std::shared_ptr<std::optional<double>> floatScore =
      std::make_shared<std::optional<double>>();

  /// Statistics of version 1 have no count of samples, and hand-written ones
  /// have a count of zero.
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
  /// Whether the passes will stop before the rewrite.
  bool endsEarly = false;
  /// Whether the network is a copy, of which nothing is reported.
  bool isCopy = false;
  /// Whether a search will judge the copy, which therefore keeps the
  /// configuration of its nodes after the rewrite.
  bool isTrial = false;
  /// This is the trial that the remaining passes would reproduce. They take
  /// over its results in place of computing them.
  std::shared_ptr<Trial> outcome;
  /// A trial that may become the outcome keeps a copy of the module after each
  /// pass that has changed it.
  std::optional<llvm::StringMap<mlir::OwningOpRef<mlir::ModuleOp>>> snapshots;
  bool awaitsCheck = false;
  bool areWeightsFitted = false;
  /// If this is set, a pass that fails leaves its error here and emits no
  /// diagnostic.
  Error *failure = nullptr;
};

/// Holds the data that lasts for only one pass.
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
