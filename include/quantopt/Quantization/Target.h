//===- Target.h - What a back end can run ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_QUANTIZATION_TARGET_H
#define QUANTOPT_QUANTIZATION_TARGET_H

#include "quantopt/Support/Error.h"

#include <map>

namespace quantopt {

/// Plain data: the ops describe themselves, and this says which ones a back end
/// has integer kernels for.
struct Target {
  struct OpSupport {
    /// The kernel cannot change the scale, as for a resize that only picks.
    bool needsSharedScale = false;
    /// The kernel can return floats, which saves a rounding.
    bool hasFloatResult = false;
    /// Per-channel weights must all have one zero point.
    bool needsOneWeightZeroPoint = false;
  };

  std::string name;
  /// By op name. Other ops stay in float.
  std::map<std::string, OpSupport, std::less<>> ops;

  /// Null if the op stays in float.
  const OpSupport *find(StringRef opName) const;

  /// Fails, with the nearest name, if there is no such target.
  static Expected<Target> getBuiltIn(StringRef name);
};

} // namespace quantopt

#endif // QUANTOPT_QUANTIZATION_TARGET_H
