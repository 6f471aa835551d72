//===- Json.h - JSON for people to read -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_JSON_H
#define QUANTOPT_SUPPORT_JSON_H

#include "llvm/ADT/StringRef.h"
#include <string>

namespace llvm::json {
class Value;
} // namespace llvm::json

namespace quantopt {

/// Returns the shortest text that reads back as `number`.
std::string formatNumber(double number);

/// Replaces invalid UTF-8, which names may hold but JSON and Python refuse.
std::string toValidUtf8(llvm::StringRef text);

/// Prints indented JSON with sorted keys. LLVM's own printer would write 0.9999
/// with 17 digits.
std::string formatJson(const llvm::json::Value &json);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_JSON_H
