//===- TargetUpgrade.h - Target files of versions 1 and 2 -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETUPGRADE_H
#define QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETUPGRADE_H

#include "quantopt/Quantization/Config.h"

namespace quantopt {

/// Whether only `upgradeTarget` reads this key.
bool isRetiredKey(StringRef key);

/// Makes `target`, which holds the other `settings` already, mean what its file
/// meant in an earlier release. `version` is 0 if the file has none. Fails if a
/// file of a later version has a retired key.
Error upgradeTarget(ArrayRef<Setting> settings, int64_t version,
                    Target &target);

} // namespace quantopt

#endif // QUANTOPT_LIB_QUANTIZATION_TARGETS_TARGETUPGRADE_H
