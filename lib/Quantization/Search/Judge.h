//===- Judge.h - Compares networks with the float one ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_JUDGE_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_JUDGE_H

#include "Analysis/Costs.h"
#include "Analysis/Taps.h"
#include "Search/TokenDraws.h"
#include "quantopt/Interpreter/NodeCache.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Support/Hooks.h"
#include "quantopt/Support/Metrics.h"

namespace quantopt {

/// Compares networks with the float one, on a fixed set of samples.
class Judge {
public:
  struct Verdict {
    /// As `[tap][sample]`. A new NaN or infinity is an infinite error.
    std::vector<std::vector<Closeness>> closeness;
    /// The top class at the first tap, for each row of each sample.
    std::vector<int64_t> classes;
    /// The samples that it has run.
    size_t numSamples = 0;
    /// Of the first tap, if `closeness` is about its tokens: that of its
    /// scores.
    Closeness scores;

    /// Its error's power over its own, on the first samples.
    double getTapNoise(size_t tap, size_t numSamples = SIZE_MAX) const;
    /// The sum of those.
    double getNoise(size_t numSamples = SIZE_MAX) const;
    double getWorstSqnr() const;
  };

  /// What a run has left at one tap.
  struct Reading {
    Shape shape;
    /// Evenly spread elements, which bounds the memory.
    std::vector<float> values;
    std::vector<int64_t> classes;
    TokenDraws draws;
  };
  /// As `[sample][tap]`.
  using Readings = std::vector<std::vector<Reading>>;

  /// `network` is the float one, which it runs only as far as it is asked.
  Judge(const QuantizeState &state, mlir::func::FuncOp network,
        SampleSourcePtr samples);

  /// Runs the first samples.
  Expected<Verdict> judge(mlir::func::FuncOp network,
                          size_t numSamples = SIZE_MAX);
  /// Adds to `verdict` the samples up to `end`.
  Error extend(Verdict &verdict, mlir::func::FuncOp network, size_t end);

  /// Runs the samples from `first` to `end` on a network that is cut at the
  /// taps.
  Expected<Readings> read(mlir::func::FuncOp cut, NodeCache &cache,
                          size_t first, size_t end,
                          const HookRegistry *hooks = nullptr) const;

  /// The worst SQNR of the float network against itself, once the first
  /// sample's inputs are off in their 16th bit. Where that is low, as for audio
  /// whose phase drifts, no quantized network can be judged by its SQNR.
  Expected<double> measureStability();

  ArrayRef<Tap> getTaps() const { return taps; }
  /// Of the samples that have been judged.
  const Readings &getReference() const { return reference; }
  /// Of each node, by name, for the first sample.
  const llvm::StringMap<double> &getMultiplyAdds() const {
    return multiplyAdds;
  }
  const SeenShapes &getShapes() const { return shapes; }

private:
  Error readReference(size_t end);

  SampleSourcePtr samples;
  unsigned threads;
  std::vector<Tap> taps;
  mlir::OwningOpRef<mlir::func::FuncOp> floats;
  Readings reference;
  llvm::StringMap<double> multiplyAdds;
  SeenShapes shapes;
  /// Of each worker, kept from one network to the next.
  mutable std::vector<Tensor> arenas;
};

/// Leaves out the elements that are not finite in `reference`.
Closeness compare(const Judge::Reading &actual,
                  const Judge::Reading &reference);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_JUDGE_H
