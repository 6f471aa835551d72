//===- Openers.cpp - How a decoder starts its own texts -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/Openers.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace quantopt::net;

static constexpr std::pair<StringRef, std::vector<int64_t> Openers::*>
    kLists[] = {{"first", &Openers::first},
                {"chat", &Openers::chat},
                {"code", &Openers::code}};

Openers Openers::fromAttr(Attribute attr) {
  Openers openers;
  if (auto lists = dyn_cast_or_null<DictionaryAttr>(attr))
    for (auto [name, list] : kLists)
      if (auto tokens = lists.getAs<DenseI64ArrayAttr>(name))
        openers.*list = tokens.asArrayRef();
  return openers;
}

DictionaryAttr Openers::toAttr(MLIRContext *context) const {
  Builder builder(context);
  SmallVector<NamedAttribute> lists;
  for (auto [name, list] : kLists)
    lists.emplace_back(name, builder.getDenseI64ArrayAttr(this->*list));
  return builder.getDictionaryAttr(lists);
}

void Openers::offer(StringRef spelling, int64_t token) {
  static constexpr StringRef kTurns[] = {
      "<|im_start|>",    "<|start_header_id|>",
      "<start_of_turn>", "<|start_of_role|>",
      "<|user|>",        "[INST]"};
  static constexpr StringRef kKeywords[] = {
      "def",      "import", "class",  "function", "package",
      "#include", "const",  "public", "static",   "```"};
  for (auto [words, list] :
       {std::pair(ArrayRef(kTurns), &chat), {ArrayRef(kKeywords), &code}})
    if (llvm::is_contained(words, spelling))
      list->insert(llvm::lower_bound(*list, token), token);
}
