//===- Json.cpp - JSON for people to read ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Json.h"

#include "llvm/Support/JSON.h"

#include <charconv>

using namespace llvm;

std::string quantopt::formatNumber(double number) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), number).ptr};
}

std::string quantopt::toValidUtf8(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static void print(json::OStream &out, const json::Value &value) {
  if (const json::Object *object = value.getAsObject()) {
    out.object([&] {
      for (const auto *entry : json::sortedElements(*object)) {
        out.attributeBegin(entry->first);
        print(out, entry->second);
        out.attributeEnd();
      }
    });
  } else if (const json::Array *array = value.getAsArray()) {
    out.array([&] {
      for (const json::Value &element : *array)
        print(out, element);
    });
  } else if (auto number = value.getAsNumber();
             number && !value.getAsInteger()) {
    out.rawValue(quantopt::formatNumber(*number));
  } else {
    out.value(value);
  }
}

std::string quantopt::formatJson(const json::Value &json) {
  std::string text;
  raw_string_ostream os(text);
  json::OStream out(os, /*IndentSize=*/2);
  print(out, json);
  return text;
}
