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

/// Reports progress, from one thread at a time. The last call has
/// `done == total`, or `total == 0` if the job fails.
using ProgressCallback =
    std::function<void(llvm::StringRef activity, size_t done, size_t total)>;

/// Draws a bar on one line of `os`, and erases it when the job ends.
ProgressCallback makeProgressBar(llvm::raw_ostream &os);

/// Returns a bar on standard error if that is a terminal, and otherwise null.
ProgressCallback makeTerminalProgressBar();

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_PROGRESS_H
