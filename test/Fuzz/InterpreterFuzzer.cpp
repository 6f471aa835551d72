//===- InterpreterFuzzer.cpp - Runs any IR that verifies ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::fuzz;

void fuzz::tryInput(StringRef bytes) {
  // The parser reads up to a null.
  if (auto module = parseSourceString<ModuleOp>(bytes.str(), &getContext()))
    exercise(*module);
}

// Changing bytes would only try upstream's parser, so this changes tokens.

/// Splits `text` into words, numbers and single characters. The `x` of a shape
/// starts no word.
static std::vector<std::string> splitTokens(StringRef text) {
  std::vector<std::string> tokens;
  while (!text.empty()) {
    size_t size = 1;
    if (text.starts_with("\"") || text.starts_with("{-#"))
      size =
          std::min(text.find(text.front() == '"' ? '"' : '-', 2), text.size()) +
          1;
    else if (llvm::isDigit(text.front()))
      size = text.find_first_not_of("0123456789.");
    else if ((llvm::isAlpha(text.front()) && text.front() != 'x') ||
             text.front() == '%')
      size = text.find_if_not(
          [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; }, 1);
    tokens.push_back(text.take_front(size).str());
    text = text.substr(size);
  }
  return tokens;
}

/// Returns a random token of the same kind, or "" if `token` has no known kind.
static std::string findLike(StringRef token, ArrayRef<std::string> tokens,
                            Random &random) {
  static constexpr StringRef kTypes[] = {"f16", "f32", "f64", "i1",
                                         "i4",  "i8",  "u8",  "ui8",
                                         "i16", "i32", "i64", "ui64"};
  static constexpr StringRef kFloats[] = {"0.0",    "1.0",    "0.5",
                                          "0.0001", "4096.0", "3.4"};
  if (llvm::is_contained(kTypes, token))
    return random.pick(kTypes).str();
  if (token.starts_with("net."))
    return random.pick(getContext().getRegisteredOperationsByDialect("net"))
        .getStringRef()
        .str();
  if (llvm::isDigit(token.front()) && token.contains('.'))
    return random.pick(kFloats).str();
  if (llvm::isDigit(token.front()) || token == "?")
    return random.below(4) == 0 ? "?" : std::to_string(random.getInteger());
  if (token.starts_with("%"))
    return random.pick(llvm::filter_to_vector(
        tokens, [](StringRef other) { return other.starts_with("%"); }));
  return "";
}

static std::string mutateText(StringRef text, Random &random) {
  std::vector<std::string> tokens = splitTokens(text);
  for (int attempt = 0; attempt < 100 && !tokens.empty(); ++attempt) {
    std::string &token = random.pick(tokens);
    std::string other = findLike(token, tokens, random);
    // Upstream's parser makes room for any result number.
    if (other.empty() || (&token != tokens.data() && (&token)[-1] == "#"))
      continue;
    // A type or an extent usually has to change everywhere.
    if (!token.starts_with("%") && random.below(2) == 0)
      llvm::replace(tokens, std::string(token), other);
    token = other;
    break;
  }
  return llvm::join(tokens, "");
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                               unsigned seed) {
  return mutateWith(mutateText, data, size, maxSize, seed);
}
