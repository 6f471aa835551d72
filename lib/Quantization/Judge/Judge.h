//===- Judge.h - Compares networks with the float one -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_JUDGE_JUDGE_H
#define QUANTOPT_LIB_QUANTIZATION_JUDGE_JUDGE_H

#include "Analysis/Costs.h"
#include "Judge/Judgement.h"
#include "Judge/OutputParts.h"
#include "quantopt/Interpreter/NodeCache.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Support/Hooks.h"

namespace quantopt {

/// Runs a whole model outside the interpreter, and returns all its outputs.
/// Several threads may call it at once.
using ModelRunner =
    std::function<Expected<std::vector<Tensor>>(const Sample &)>;

/// Compares networks with the float one, on a fixed set of samples.
class Judge {
public:
  enum class Mode : uint8_t {
    /// Each part of an output gets the measure of its kind.
    ByKind,
    /// Each output gets its plain SQNR, in which a goal is stated.
    Plain
  };

  /// `network` is the float network. It runs only on the samples that are
  /// judged.
  Judge(const QuantizeState &state, mlir::func::FuncOp network,
        SampleSourcePtr samples, Mode mode = Mode::ByKind);

  /// Runs the first samples, each alone.
  Expected<Judgement> judge(mlir::func::FuncOp network,
                            size_t numSamples = SIZE_MAX);
  /// Adds the single samples up to `end` to `judgement`.
  Error extend(Judgement &judgement, mlir::func::FuncOp network, size_t end);
  /// Runs a model as it will be used: on its own state, on a long input and in
  /// batches. It also asks the user's function. Without `numSamples`, it runs
  /// as many samples as the work allows, or fewer if those leave no doubt.
  Expected<Judgement> judgeAsUsed(mlir::func::FuncOp network,
                                  std::optional<size_t> numSamples = {});
  /// These judge on the same samples as `other`. A `ModelRunner` returns only
  /// the outputs, so the tensors that stand in for outputs are left out.
  Expected<Judgement> judgeLike(mlir::func::FuncOp network,
                                const Judgement &other);
  Expected<Judgement> judgeLike(const ModelRunner &run, const Judgement &other);

  /// Returns the judgement on only the first `numSamples` single samples.
  Judgement narrow(const Judgement &judgement, size_t numSamples) const;

  /// Scores `network` and the float one with the user's function, if there is
  /// one.
  Expected<std::optional<Evaluation>> evaluate(mlir::func::FuncOp network);

  /// Returns the score of the float network against itself, once the first
  /// sample's inputs are off in their 16th bit. Where that is low, no quantized
  /// network can be judged.
  Expected<double> measureStability();

  /// Returns up to `numSamples` samples that show the faults of `judgement`, or
  /// the other use that shows them far better.
  Expected<Scenario> pickExamples(const Judgement &judgement,
                                  size_t numSamples) const;
  /// Returns a copy of `network` that computes just what `read` needs.
  mlir::OwningOpRef<mlir::func::FuncOp> cut(mlir::func::FuncOp network) const;
  Expected<Readings> read(mlir::func::FuncOp cut, NodeCache &cache,
                          const Scenario &scenario) const;

  SampleSourcePtr getSamples() const { return singles.starts; }
  /// Returns the states, which are the last results of a network that is cut.
  ArrayRef<StateLink> getLinks() const { return links; }

  // The rest is known once a sample has been judged.

  ArrayRef<OutputPart> getParts() const { return parts; }
  /// Returns the multiply-adds of each node, by name, for the first sample.
  const llvm::StringMap<double> &getMultiplyAdds() const {
    return multiplyAdds;
  }
  const SeenShapes &getShapes() const { return shapes; }
  /// Returns the time of one sample, counted in multiply-adds.
  double getWork() const { return work; }
  /// Returns how many samples the check's share of the work allows.
  size_t countAffordable() const;

private:
  /// A runner returns the taps, then the states, and for the float network the
  /// baselines. A tap that it cannot compute is null.
  struct Runner {
    std::function<Expected<std::vector<Tensor>>(const Sample &, const RunInfo &,
                                                const HookRegistry *)>
        run;
    unsigned threads = 1;
  };
  using Consumer =
      llvm::function_ref<void(size_t run, std::vector<Tensor> results)>;

  Runner makeRunner(mlir::func::FuncOp cut, NodeCache &cache) const;
  Error run(const Runner &runner, const Scenario &scenario, size_t first,
            size_t end, Consumer consume,
            const HookRegistry *hooks = nullptr) const;
  std::vector<Reading> takeReadings(ArrayRef<Tensor> results,
                                    const std::vector<Reading> *expected) const;

  Error survey(const Runner &runner, size_t end);
  Error findParts(ArrayRef<std::vector<Tensor>> surveyed);
  Error readReference(Scenario &scenario, size_t end);
  Error findScenarios();
  Expected<Scenario> nudge() const;
  Error readNudged();
  Error addScenario(Expected<std::optional<Scenario>> made);

  Error tally(const Runner &runner, const Scenario &scenario, size_t first,
              size_t end, std::vector<std::vector<Tally>> &tallies) const;
  void conclude(const Scenario &scenario, ArrayRef<std::vector<Tally>> tallies,
                Judgement &judgement) const;
  void concludeSamples(Judgement &judgement) const;
  Error extend(Judgement &judgement, const Runner &runner, size_t end);
  Error addUses(Judgement &judgement, const Runner &runner,
                ArrayRef<Use> uses) const;

  const QuantizeState &state;
  mlir::func::FuncOp original;
  Mode mode;
  unsigned threads;

  std::vector<Tap> taps;
  SmallVector<StateLink> links;
  /// Each tap's baseline has this index among the float network's results.
  std::vector<std::optional<size_t>> baselines;
  /// The first parts are the whole taps, with their plain measure.
  std::vector<OutputPart> parts;
  bool reachesAll = true;
  bool isSurveyed = false, hasScenarios = false;

  mlir::OwningOpRef<mlir::func::FuncOp> floats;
  Scenario singles;
  std::vector<Scenario> scenarios;
  /// These compare the float network with itself on a nudged input, as
  /// `[part][0]`. They are empty until `readNudged` has run.
  std::vector<std::vector<Tally>> nudged;
  llvm::StringMap<double> multiplyAdds;
  SeenShapes shapes;
  double work = 1;
  /// Each worker's memory is kept from one network to the next.
  mutable std::vector<Tensor> arenas;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_JUDGE_JUDGE_H
