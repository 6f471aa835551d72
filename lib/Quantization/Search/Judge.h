//===- Judge.h - Measures a network against the float one -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_JUDGE_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_JUDGE_H

#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Support/Metrics.h"

namespace quantopt {

/// Compares networks with the float one, on a fixed set of samples.
class Judge {
public:
  struct Verdict {
    /// As `[output][sample]`.
    std::vector<std::vector<Closeness>> closeness;
    /// The top class of the first output, for each row of each sample.
    std::vector<int64_t> classes;

    /// Each output's error's power over its own, summed, on the first samples.
    double getNoise(size_t numSamples = SIZE_MAX) const;
    double getWorstSqnr() const;
  };

  static Expected<Judge> create(QuantizeState &state, SampleSourcePtr samples);

  /// Runs the first samples.
  Expected<Verdict> judge(mlir::func::FuncOp network,
                          size_t numSamples = SIZE_MAX) const;

private:
  using Outputs = std::vector<Tensor>;

  Error run(mlir::func::FuncOp network, size_t numSamples,
            llvm::function_ref<void(size_t sample, Outputs)> consume) const;

  SampleSourcePtr samples;
  unsigned threads = 0;
  std::vector<Outputs> reference;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_JUDGE_H
