//===- RuntimeChoice.h - The real runtime that a job uses -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_RUNTIMECHOICE_H
#define QUANTOPT_QUANTIZATION_RUNTIMECHOICE_H

#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/Target.h"
#include "quantopt/Support/InstalledRuntime.h"
#include <optional>

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace quantopt {

struct ChosenRuntime {
  InstalledRuntime runtime;
  /// Whether this is one of the target's own runtimes. If not, it is a
  /// stand-in, whose speed and faults say nothing about the target.
  bool isTargets = false;
  /// Whether the user has asked for the runtime, rather than leaving `auto`.
  bool isRequested = false;
};

/// Finds the runtime that `check.runtime` selects for `target`. If there is
/// none, it returns nothing, or fails if the key demands a runtime.
Expected<std::optional<ChosenRuntime>>
chooseRuntime(const QuantConfig &config, const Target &target,
              mlir::MLIRContext &context);

/// Fails as `chooseRuntime` would, so that no work is done in vain.
Error checkRuntimeIsFound(const QuantConfig &config,
                          mlir::MLIRContext &context);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_RUNTIMECHOICE_H
