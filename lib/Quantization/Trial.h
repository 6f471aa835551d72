//===- Trial.h - Tries a configuration out ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TRIAL_H
#define QUANTOPT_LIB_QUANTIZATION_TRIAL_H

#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Quantization/QuantizeState.h"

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

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TRIAL_H
