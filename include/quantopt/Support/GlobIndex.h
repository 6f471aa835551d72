//===- GlobIndex.h - Matching many globs to many names ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_GLOBINDEX_H
#define QUANTOPT_SUPPORT_GLOBINDEX_H

#include "quantopt/Support/Error.h"
#include "llvm/ADT/StringMap.h"

#include <vector>

namespace quantopt {

/// Tries each glob only on the names that hold its rarest stretch of plain
/// text, so that the time does not grow with globs times names.
class GlobIndex {
public:
  /// The text of `names` must outlive the index.
  GlobIndex(std::vector<StringRef> names, ArrayRef<StringRef> globs);

  /// Returns the indices of the names that match, in order. A glob that the
  /// constructor has not seen takes longer.
  Expected<std::vector<size_t>> match(StringRef glob) const;

private:
  std::vector<StringRef> names;
  /// For each stretch of plain text in a glob, the names that hold it.
  llvm::StringMap<std::vector<size_t>> holders;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_GLOBINDEX_H
