//===- Names.h - Making, listing and matching names -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_NAMES_H
#define QUANTOPT_SUPPORT_NAMES_H

#include "quantopt/Support/Error.h"
#include "llvm/ADT/StringMap.h"

namespace quantopt {

/// Hands out names that differ from each other and from the reserved ones.
class NameUniquer {
public:
  /// Returns false if `name` was taken already.
  bool reserve(StringRef name) {
    return nextSuffix.try_emplace(name, 1).second;
  }

  /// Returns `wanted` if that is free, else `wanted_1`, `wanted_2`, ...
  std::string claim(const llvm::Twine &wanted);

private:
  llvm::StringMap<unsigned> nextSuffix;
};

/// Formats as "'a', 'b', 'c' and 4 more".
std::string formatNames(ArrayRef<StringRef> names, size_t limit = 8);

/// Returns "; did you mean 'x'?" with the `count` candidates nearest to `name`,
/// or "" if there are no candidates.
std::string suggestNearest(StringRef name, ArrayRef<StringRef> candidates,
                           size_t count = 1);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_NAMES_H
