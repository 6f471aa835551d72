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
#include <vector>

namespace quantopt {

/// Keeps an output from replacing an input of another kind, or another output.
/// Every read and write is recorded. Claiming a file in advance gives it a
/// kind, and finds a clash before any work is done.
class FileLedger {
public:
  struct Claim {
    /// What the file holds, as in "the samples". It is empty for a read or a
    /// write that nobody has announced.
    std::string kind;
    /// The key or the option that makes the file an output. It is empty for an
    /// input.
    std::string writer;

    bool operator==(const Claim &) const = default;
  };

  /// `place` is the file's canonical path, from `findPlace`, and `path` names
  /// the file in messages.
  Error claim(StringRef place, StringRef path, Claim next);
  std::vector<Claim> getClaims(StringRef place);
  /// Returns a key or an option, other than `except`, that names an output. It
  /// is empty if there is none.
  std::string findWriter(StringRef except);

private:
  std::mutex mutex;
  llvm::StringMap<std::vector<Claim>> claims;
};

/// Returns the one absolute path that all spellings of a file share, even if
/// the file does not exist yet.
std::string findPlace(StringRef path);

/// Whether `path` is "-", a pipe, a device or a folder, which no output
/// replaces.
bool isSpecialFile(StringRef path);

/// Claims `path` in the ledger of the current job, if that has one.
Error claimFile(StringRef path, StringRef kind, StringRef writer = "");

/// Claims a file that will be read, and fails if it neither exists nor is an
/// output of the job. `key` names the setting in the message.
Error claimInput(StringRef path, StringRef kind, StringRef key);

/// Claims a file that will be written, and fails if that cannot succeed.
Error claimOutput(StringRef path, StringRef kind, StringRef writer);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_FILELEDGER_H
