//===- Progress.h - Telling users how far a job is ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_PROGRESS_H
#define QUANTOPT_SUPPORT_PROGRESS_H

#include "llvm/ADT/StringRef.h"

#include "llvm/Support/raw_ostream.h"
#include <functional>

namespace quantopt {

/// Called by one thread at a time. The last call has `done == total`, unless
/// the job fails; then it has `total == 0`.
using ProgressCallback =
    std::function<void(llvm::StringRef activity, size_t done, size_t total)>;

/// Draws a bar on one line of `os`, and erases it when the job ends.
ProgressCallback makeProgressBar(llvm::raw_ostream &os);

/// A bar on standard error if that is a terminal, else nothing.
ProgressCallback makeTerminalProgressBar();

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_PROGRESS_H
