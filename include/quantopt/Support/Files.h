//===- Files.h - Reading and writing whole files --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_FILES_H
#define QUANTOPT_SUPPORT_FILES_H

#include "quantopt/Support/Error.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/MemoryBuffer.h"

namespace quantopt {

/// Maps or reads a file; "-" is standard input.
Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(StringRef path);
/// Works like `readFile`, but needs no zero after the bytes, so that any large
/// file can be mapped.
Expected<std::unique_ptr<llvm::MemoryBuffer>> readBinaryFile(StringRef path);

using FileFiller = llvm::function_ref<Error(llvm::raw_ostream &)>;

/// Writes a second file beside the one that is being written, and returns its
/// name, which is the first file's name followed by `suffix`.
using CompanionWriter =
    llvm::function_ref<Expected<std::string>(StringRef suffix, FileFiller)>;

/// Writes to a temporary file and renames it to `path` only on success, so
/// that a failure leaves an earlier file whole. "-" is standard output.
Error writeFile(StringRef path, FileFiller fill);

Error writeText(StringRef path, StringRef text);

/// Compares the extension, given with its dot, in any letter case.
bool hasExtension(StringRef path, StringRef extension);

/// Takes `path` relative to the folder that holds `file`.
std::string joinBeside(StringRef file, StringRef path);

/// Works like `joinBeside`, but returns an absolute path.
std::string resolveBeside(StringRef file, StringRef path);

/// Returns the paths in a folder, without hidden files. They are sorted by
/// name, and numbers within names compare by value.
Expected<std::vector<std::string>> listFolder(StringRef folder);

/// Decodes UTF-8 or UTF-16 text to UTF-8 without a byte order mark.
Expected<std::string> decodeText(StringRef bytes);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_FILES_H
