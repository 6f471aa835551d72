//===- OutputSet.h - Files that are written together ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_OUTPUTSET_H
#define QUANTOPT_SUPPORT_OUTPUTSET_H

#include "quantopt/Support/Files.h"
#include <memory>
#include <vector>

namespace quantopt {

/// Files that replace earlier ones together, or not at all. Every write goes
/// through such a set, and so through the ledger of the job.
class OutputSet {
public:
  /// If `folder` is given, it must exist and hold all the files. A link in it
  /// is then replaced, since it may lead to the original of a copied folder.
  /// Otherwise the file that a link points to is replaced.
  explicit OutputSet(StringRef folder = "");
  ~OutputSet();

  /// Returns the canonical path at which `path` will be written, or "" for a
  /// stream or a device, which is written at once.
  std::string locate(StringRef path) const;

  /// Announces a write to the ledger, and fails if the write cannot succeed.
  Error claim(StringRef path, StringRef kind, StringRef writer) const;

  /// Writes a file, which keeps the permissions of the file that it replaces.
  /// If `pattern` names a file, the new one gets no permission that `pattern`
  /// lacks, except that its owner may write it.
  Error write(StringRef path, FileFiller fill, StringRef pattern = "");

  /// Moves the files into place. Without this call, they are discarded.
  Error commit();

private:
  class Replacement;

  Error makeFolders();

  std::string folder, folderPlace;
  std::vector<std::unique_ptr<Replacement>> files;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_OUTPUTSET_H
