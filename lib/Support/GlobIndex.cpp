//===- GlobIndex.cpp - Matching many globs to many names ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/GlobIndex.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/GlobPattern.h"

#include <set>

using namespace quantopt;

/// Returns the stretches of text that each match of `glob` must hold.
static SmallVector<std::string> listLiterals(StringRef glob) {
  SmallVector<std::string> literals(1);
  for (size_t at = 0; at < glob.size(); ++at) {
    if (glob[at] == '\\' && at + 1 < glob.size()) {
      literals.back() += glob[++at];
    } else if (!llvm::is_contained({'*', '?', '['}, glob[at])) {
      literals.back() += glob[at];
    } else {
      literals.emplace_back();
      // A class may start with the bracket that otherwise ends it.
      if (glob[at] == '[')
        at = std::min(glob.find(']', at + 2), glob.size());
    }
  }
  llvm::erase(literals, "");
  return literals;
}

GlobIndex::GlobIndex(std::vector<StringRef> allNames, ArrayRef<StringRef> globs)
    : names(std::move(allNames)) {
  std::set<size_t> lengths;
  for (StringRef glob : globs)
    for (const std::string &literal : listLiterals(glob)) {
      holders.try_emplace(literal);
      lengths.insert(literal.size());
    }
  for (auto [index, name] : llvm::enumerate(names))
    for (size_t length : lengths)
      for (size_t at = 0; at + length <= name.size(); ++at)
        if (auto found = holders.find(name.substr(at, length));
            found != holders.end() &&
            (found->second.empty() || found->second.back() != index))
          found->second.push_back(index);
}

Expected<std::vector<size_t>> GlobIndex::match(StringRef glob) const {
  QO_ASSIGN(llvm::GlobPattern pattern, llvm::GlobPattern::create(glob));
  const std::vector<size_t> *rarest = nullptr;
  for (const std::string &literal : listLiterals(glob))
    if (auto found = holders.find(literal);
        found != holders.end() &&
        (!rarest || found->second.size() < rarest->size()))
      rarest = &found->second;
  std::vector<size_t> matches;
  if (rarest)
    matches = *rarest;
  else
    llvm::append_range(matches, llvm::seq(names.size()));
  llvm::erase_if(matches,
                 [&](size_t index) { return !pattern.match(names[index]); });
  return matches;
}
