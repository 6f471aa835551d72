//===- Names.cpp - Making, listing and matching names ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Names.h"

#include "llvm/ADT/StringExtras.h"

using namespace quantopt;

std::string NameUniquer::claim(const llvm::Twine &wanted) {
  std::string base = wanted.str();
  std::string name = base;
  while (!reserve(name))
    name = base + "_" + std::to_string(nextSuffix[base]++);
  return name;
}

static std::string joinQuoted(ArrayRef<StringRef> names, StringRef separator) {
  auto quote = [](StringRef name) { return ("'" + name + "'").str(); };
  return llvm::join(llvm::map_range(names, quote), separator);
}

std::string quantopt::formatNames(ArrayRef<StringRef> names, size_t limit) {
  std::string text = joinQuoted(names.take_front(limit), ", ");
  if (names.size() > limit)
    text += " and " + std::to_string(names.size() - limit) + " more";
  return text;
}

std::string quantopt::suggestNearest(StringRef name,
                                     ArrayRef<StringRef> candidates,
                                     size_t count) {
  std::vector<std::pair<unsigned, StringRef>> ranked;
  for (StringRef candidate : candidates)
    ranked.emplace_back(name.edit_distance_insensitive(candidate), candidate);
  if (ranked.empty())
    return "";
  llvm::sort(ranked);
  ranked.erase(llvm::unique(ranked), ranked.end());
  auto nearest = llvm::to_vector(llvm::make_second_range(ranked));
  return "; did you mean " +
         joinQuoted(ArrayRef(nearest).take_front(count), " or ") + "?";
}
