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
  /// Whether the file is written for it. If not, it stands in for a runtime
  /// that is not at hand, and its speed and its faults say nothing of that one.
  bool isTargets = false;
  /// Whether the user has asked for it, and it was not just found.
  bool isRequested = false;
};

/// Finds the runtime that `check.runtime` selects for `target`. Unset if there
/// is none to use, and an error if the key demands one.
Expected<std::optional<ChosenRuntime>>
chooseRuntime(const QuantConfig &config, const Target &target,
              mlir::MLIRContext &context);

/// Fails as `chooseRuntime` would, so that no work is done in vain.
Error checkRuntimeIsFound(const QuantConfig &config,
                          mlir::MLIRContext &context);

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_RUNTIMECHOICE_H
