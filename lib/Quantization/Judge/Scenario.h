//===- Scenario.h - The ways in which a model will be used ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_JUDGE_SCENARIO_H
#define QUANTOPT_LIB_QUANTIZATION_JUDGE_SCENARIO_H

#include "Judge/Measure.h"
#include "quantopt/Interpreter/States.h"
#include "quantopt/Support/Samples.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace quantopt {

enum class Use : uint8_t { Samples, Stream, LongInput, Batch };
inline constexpr StringRef kUseNames[] = {"samples", "stream", "long_input",
                                          "batch"};

/// Readings are indexed as `[run][part]`.
using Readings = std::vector<std::vector<Reading>>;

/// Holds the inputs of some runs, and the float network's readings of them.
struct Scenario {
  Use use = Use::Samples;
  SampleSourcePtr starts;
  /// A stream has the steps that follow each start. Each network fills in their
  /// states from its own last step.
  std::vector<std::vector<Sample>> sequels;
  /// The verdict describes the runs in these words, except for single samples.
  std::string scope;
  Readings reference;

  /// Returns how many runs come before the start `index`.
  size_t countRunsBefore(size_t index) const;
};

/// Runs the float network, and returns the state for each link.
using StateRunner =
    llvm::function_ref<Expected<std::vector<Tensor>>(const Sample &)>;

/// Copies `states` into `next`. An empty state keeps its value from `last`.
void carryStates(ArrayRef<StateLink> links, ArrayRef<Tensor> states,
                 const Sample &last, Sample &next);

// Each of these returns nothing if the samples allow no such use.

/// Strings frames together, each after the one that leads to its state. That
/// restores their order in time, in whatever order they were given.
Expected<std::optional<Scenario>> makeStream(ArrayRef<Sample> frames,
                                             ArrayRef<StateLink> links,
                                             size_t numSteps, StateRunner run);

/// Lets a float decoder continue its samples, for about `numTokens` in all.
Expected<std::optional<Scenario>> makeWriting(ArrayRef<Sample> samples,
                                              mlir::func::FuncOp decoder,
                                              ArrayRef<StateLink> links,
                                              size_t numTokens);

/// Returns the mean extent of the samples' one open length, or 0.
double findMeanLength(ArrayRef<Sample> samples, ArrayRef<InputSpec> inputs);
/// Joins samples into one of up to `length` tokens.
std::optional<Scenario> makeLongInput(ArrayRef<Sample> samples,
                                      ArrayRef<InputSpec> inputs,
                                      int64_t length);

/// Stacks up to `numRows` samples into batches.
std::optional<Scenario> makeBatches(ArrayRef<Sample> samples,
                                    ArrayRef<InputSpec> inputs, size_t numRows);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_JUDGE_SCENARIO_H
