//===- Quoting.h - Names in messages and commands ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_QUOTING_H
#define QUANTOPT_SUPPORT_QUOTING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace quantopt {

/// Spells as `\x1B` the bytes that a terminal would obey rather than show, and
/// those that are no UTF-8. Line feeds and tabs stay.
std::string escapeText(llvm::StringRef text);

/// The same for a name, which must also stay on its line.
std::string escapeName(llvm::StringRef name);

/// Returns "key=value" for users to paste among the options of a pass. If a
/// shell would read the value even in quotes, it is a whole `--configure`.
std::string quoteSetting(llvm::StringRef key, llvm::StringRef value);

/// The same for a key that takes a list.
std::string quoteListSetting(llvm::StringRef key,
                             llvm::ArrayRef<llvm::StringRef> values);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_QUOTING_H
