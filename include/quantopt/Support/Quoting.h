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

/// Escapes control characters and invalid UTF-8, as in `\x1B`, so that a
/// terminal shows them rather than obeys them. Line feeds and tabs stay.
std::string escapeText(llvm::StringRef text);

/// Works like `escapeText`, but also escapes line feeds and tabs.
std::string escapeName(llvm::StringRef name);

/// Returns "key=value" for users to paste among the options of a pass. If
/// quotes cannot protect the value, it returns a whole `--configure` option.
std::string quoteSetting(llvm::StringRef key, llvm::StringRef value);

/// Works like `quoteSetting`, for a key that takes a list.
std::string quoteListSetting(llvm::StringRef key,
                             llvm::ArrayRef<llvm::StringRef> values);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_QUOTING_H
