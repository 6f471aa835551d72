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
/// The same, but no zero need follow the bytes, so any large file is mapped.
Expected<std::unique_ptr<llvm::MemoryBuffer>> readBinaryFile(StringRef path);

using FileFiller = llvm::function_ref<Error(llvm::raw_ostream &)>;

/// Writes a second file beside one that is being written. Its name is that of
/// the first and `suffix`, and is returned.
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

/// The same, as an absolute path.
std::string resolveBeside(StringRef file, StringRef path);

/// The paths in a folder, without hidden files. They are sorted by name, with
/// the numbers in names by their value.
Expected<std::vector<std::string>> listFolder(StringRef folder);

/// UTF-8 without a byte order mark, from that or from UTF-16.
Expected<std::string> decodeText(StringRef bytes);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_FILES_H
