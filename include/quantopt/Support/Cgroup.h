//===- Cgroup.h - What a container allows -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_CGROUP_H
#define QUANTOPT_SUPPORT_CGROUP_H

#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace quantopt {

/// The tightest limits of the process's control group and of those above it,
/// in version 1 or 2. Each is `INT64_MAX` if there is none.
struct CgroupLimits {
  int64_t memoryBytes = INT64_MAX;
  /// A part of a core counts as one.
  int64_t cores = INT64_MAX;

  /// `root` is the folder that holds `proc` and the groups' mounts.
  static CgroupLimits read(llvm::StringRef root);
  /// Returns the limits of this process, which are read only once.
  static const CgroupLimits &get();
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_CGROUP_H
