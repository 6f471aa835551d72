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
  /// With a `folder`, which must exist, all files lie in that. A link in it is
  /// then replaced, since it may lead to the original of a copied folder.
  /// Otherwise the file that a link names is replaced.
  explicit OutputSet(StringRef folder = "");
  ~OutputSet();

  /// Where the bytes for `path` will lie. It is empty for a stream or a device,
  /// which is written at once.
  std::string locate(StringRef path) const;

  /// Announces a write to the ledger, and fails if that cannot succeed.
  Error claim(StringRef path, StringRef kind, StringRef writer) const;

  /// The file gets the permissions of the one that it replaces. With a
  /// `pattern`, it gets none that this file lacks.
  Error write(StringRef path, FileFiller fill, StringRef pattern = "");

  /// Gives the files their names. Without this call, nothing is left of them.
  Error commit();

private:
  class Replacement;

  Error makeFolders();

  std::string folder, folderPlace;
  std::vector<std::unique_ptr<Replacement>> files;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_OUTPUTSET_H
