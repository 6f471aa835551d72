//===- FileLedger.h - What each file is used for ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_FILELEDGER_H
#define QUANTOPT_SUPPORT_FILELEDGER_H

#include "quantopt/Support/Error.h"
#include "llvm/ADT/StringMap.h"
#include <mutex>

namespace quantopt {

/// Keeps an output from replacing an input of another kind, or another output.
class FileLedger {
public:
  /// `kind` says what the file holds, as in "the samples". `writer` names the
  /// key or option that makes it an output, and is empty for an input.
  Error claim(StringRef path, StringRef kind, StringRef writer = "");

private:
  struct Claim {
    std::string kind, writer;
  };
  std::mutex mutex;
  llvm::StringMap<SmallVector<Claim, 1>> claims;
};

/// Claims `path` in the ledger of the current job, if that has one.
Error claimFile(StringRef path, StringRef kind, StringRef writer = "");

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_FILELEDGER_H
