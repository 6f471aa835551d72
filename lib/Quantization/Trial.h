//===- Trial.h - Tries a configuration out ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRIAL_H
#define QUANTOPT_LIB_QUANTIZATION_TRIAL_H

#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Quantization/QuantizeState.h"
#include "quantopt/Support/Metrics.h"

namespace quantopt {

/// A copy of a calibrated network, quantized under another configuration.
class Trial {
public:
  /// `base` has no observers. `toFit` is as for `rewriteNetwork`.
  static Expected<std::unique_ptr<Trial>>
  run(QuantizeState &base, const QuantConfig &config,
      const SampleSourcePtr &toFit = nullptr);
  Trial(const Trial &) = delete;
  ~Trial();

  mlir::func::FuncOp getNetwork() const { return state.getNetwork(); }

  /// Makes this the result of `base`.
  void moveInto(QuantizeState &base);

private:
  explicit Trial(QuantizeState &base)
      : module(base.getModule().clone()), state(*module) {}

  mlir::OwningOpRef<mlir::ModuleOp> module;
  QuantizeState state;
  /// The resources that `base` has too.
  llvm::DenseSet<mlir::Attribute> inherited;
};

/// Compares networks with the float one, on a fixed set of samples.
class Judge {
public:
  struct Verdict {
    /// Of each output: its error's power over its own.
    std::vector<double> noises;
    /// The top class of the first output, for each row of each sample.
    std::vector<int64_t> classes;

    double getNoise() const { return llvm::sum_of(noises); }
    double getWorstSqnr() const;
  };

  static Expected<Judge> create(QuantizeState &state, SampleSourcePtr samples);

  Expected<Verdict> judge(mlir::func::FuncOp network) const;

private:
  using Outputs = std::vector<Tensor>;
  Error run(mlir::func::FuncOp network,
            llvm::function_ref<void(size_t sample, Outputs)> consume) const;

  SampleSourcePtr samples;
  unsigned threads = 0;
  std::vector<Outputs> reference;
};

/// `effort=high`: tries candidates, and leaves the best in `state`.
Error quantizeWithEffort(QuantizeState &state);

/// Adds the overrides that meet the configuration's goal most cheaply.
Error chooseMixedPrecision(QuantizeState &state);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRIAL_H
