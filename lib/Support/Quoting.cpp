//===- Quoting.cpp - Names in messages and commands -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Quoting.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace quantopt;
using llvm::StringRef;

/// Detects the C0 and C1 controls, and those that change the text's direction.
static bool isControl(llvm::UTF32 point) {
  return point < 0x20 || (point >= 0x7F && point < 0xA0) ||
         (point >= 0x202A && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

/// Escapes, in YAML's syntax, the characters in `more` and all controls that
/// are not in `kept`.
static std::string escape(StringRef text, StringRef kept, StringRef more = "") {
  std::string result;
  while (!text.empty()) {
    const llvm::UTF8 *next = text.bytes_begin();
    llvm::UTF32 point = 0;
    bool isValid =
        llvm::convertUTF8Sequence(&next, text.bytes_end(), &point,
                                  llvm::strictConversion) == llvm::conversionOK;
    StringRef bytes = text.take_front(isValid ? next - text.bytes_begin() : 1);
    if (!isValid)
      point = *text.bytes_begin();
    if (isValid && !more.contains(bytes) &&
        (!isControl(point) || kept.contains(bytes)))
      result += bytes;
    else
      result +=
          llvm::formatv(point > 0xFF ? "\\u{0:X-4}" : "\\x{0:X-2}", point);
    text = text.drop_front(bytes.size());
  }
  return result;
}

std::string quantopt::escapeText(StringRef text) {
  return escape(text, "\n\t");
}

std::string quantopt::escapeName(StringRef name) { return escape(name, ""); }

/// Pass options stand in double quotes, where these characters are still
/// special to the shell or to the option parser.
static constexpr StringRef kUnquotable = "'\"\\$`!";

/// Whether `value` reads back unchanged from a list in single quotes.
static bool isQuotable(StringRef value) {
  return value == escape(value, "", kUnquotable) && value == value.trim() &&
         !value.contains(',') && !value.starts_with("[");
}

static std::string quotePlainly(StringRef key, StringRef value) {
  bool isBare = llvm::all_of(value, [](char letter) {
    return llvm::isAlnum(letter) || StringRef("_-+./:,@%").contains(letter);
  });
  return llvm::formatv(isBare ? "{0}={1}" : "{0}='{1}'", key, value);
}

static std::string toYaml(StringRef value) {
  return '"' + escape(value, "", kUnquotable) + '"';
}

static std::string quoteAsConfig(StringRef key, StringRef yaml) {
  return ("--configure='config={{" + key + ": " + yaml + "}}'").str();
}

std::string quantopt::quoteSetting(StringRef key, StringRef value) {
  return isQuotable(value) ? quotePlainly(key, value)
                           : quoteAsConfig(key, toYaml(value));
}

std::string quantopt::quoteListSetting(StringRef key,
                                       llvm::ArrayRef<StringRef> values) {
  if (llvm::all_of(values, isQuotable))
    return quotePlainly(key, llvm::join(values, ","));
  return quoteAsConfig(
      key, "[" + llvm::join(llvm::map_range(values, toYaml), ", ") + "]");
}
