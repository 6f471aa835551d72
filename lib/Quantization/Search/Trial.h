//===- Trial.h - Work on a copy of the network ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_SEARCH_TRIAL_H
#define QUANTOPT_LIB_QUANTIZATION_SEARCH_TRIAL_H

#include "mlir/IR/OwningOpRef.h"
#include "quantopt/Dialect/Net/IR/PassLog.h"
#include "quantopt/Quantization/QuantizeState.h"

namespace quantopt {

/// A copy of a network, and what some work has made of it.
class Trial {
public:
  using Work = llvm::function_ref<Error(QuantizeState &copy)>;

  /// The copy has the configuration, the statistics and the samples of `base`.
  static Expected<std::unique_ptr<Trial>> run(QuantizeState &base, Work work);
  /// Returns the state of a new copy, which keeps that copy alive.
  static Expected<std::shared_ptr<QuantizeState>> snapshot(QuantizeState &base);

  Trial(const Trial &) = delete;
  ~Trial();

  QuantizeState &getState() { return state; }
  mlir::func::FuncOp getNetwork() const { return state.getNetwork(); }

  /// Gives `base` the module that `pass` has left in this copy, if that was
  /// kept, and logs what the pass has decided. Returns whether `base` changed.
  bool replay(StringRef pass, QuantizeState &base);
  /// Makes the quantized copy the result of `base`.
  void moveInto(QuantizeState &base);

private:
  explicit Trial(QuantizeState &base)
      : module(base.getModule().clone()), state(*module) {}

  mlir::OwningOpRef<mlir::ModuleOp> module;
  QuantizeState state;
  /// The original holds these resources too, so the copy must not release them.
  llvm::DenseSet<mlir::Attribute> inherited;
  net::PassLog::Recording decisions;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_SEARCH_TRIAL_H
