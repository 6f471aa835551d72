//===- Files.cpp - Reading and writing whole files ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Files.h"
#include "quantopt/Support/FileLedger.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;

static Expected<std::unique_ptr<llvm::MemoryBuffer>>
readWhole(StringRef path, bool endsInZero) {
  QO_TRY(claimFile(path, /*kind=*/""));
  auto buffer =
      llvm::MemoryBuffer::getFileOrSTDIN(path, /*IsText=*/false, endsInZero);
  if (!buffer)
    return makeError("cannot read '{0}': {1}", path,
                     buffer.getError().message());
  return std::move(*buffer);
}

Expected<std::unique_ptr<llvm::MemoryBuffer>>
quantopt::readFile(StringRef path) {
  return readWhole(path, /*endsInZero=*/true);
}

Expected<std::unique_ptr<llvm::MemoryBuffer>>
quantopt::readBinaryFile(StringRef path) {
  return readWhole(path, /*endsInZero=*/false);
}

bool quantopt::hasExtension(StringRef path, StringRef extension) {
  return path.ends_with_insensitive(extension);
}

std::string quantopt::joinBeside(StringRef file, StringRef path) {
  llvm::SmallString<256> result;
  if (llvm::sys::path::is_relative(path))
    result = llvm::sys::path::parent_path(file);
  llvm::sys::path::append(result, path);
  return result.str().str();
}

std::string quantopt::resolveBeside(StringRef file, StringRef path) {
  llvm::SmallString<256> result(joinBeside(file, path));
  // Without a working directory the relative path is the best there is.
  std::ignore = fs::make_absolute(result);
  llvm::sys::path::remove_dots(result);
  return result.str().str();
}

/// Strips the leading zeros of each number in `name`, since `compare_numeric`
/// would put "010" after "11".
static std::string dropLeadingZeros(StringRef name) {
  std::string plain;
  for (auto [index, letter] : llvm::enumerate(name))
    if (letter != '0' || (!plain.empty() && llvm::isDigit(plain.back())) ||
        index + 1 == name.size() || !llvm::isDigit(name[index + 1]))
      plain += letter;
  return plain;
}

static void sortNumerically(std::vector<std::string> &paths) {
  std::vector<std::pair<std::string, std::string>> keyed;
  for (const std::string &path : paths)
    keyed.emplace_back(dropLeadingZeros(llvm::sys::path::filename(path)), path);
  llvm::sort(keyed, [](const auto &a, const auto &b) {
    int order = StringRef(a.first).compare_numeric(b.first);
    return order != 0 ? order < 0 : a.second < b.second;
  });
  llvm::copy(llvm::make_second_range(keyed), paths.begin());
}

Expected<std::vector<std::string>> quantopt::listFolder(StringRef folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end;
       it.increment(error))
    if (!llvm::sys::path::filename(it->path()).starts_with("."))
      paths.push_back(it->path());
  if (error)
    return makeError("cannot list '{0}': {1}", folder, error.message());
  sortNumerically(paths);
  return paths;
}

Expected<std::string> quantopt::decodeText(StringRef bytes) {
  std::string text;
  if (ArrayRef<char> raw(bytes.data(), bytes.size());
      !llvm::hasUTF16ByteOrderMark(raw) || bytes.size() % 2 != 0 ||
      !llvm::convertUTF16ToUTF8String(raw.vec(), text)) {
    bytes.consume_front("\xEF\xBB\xBF");
    text = bytes;
  }
  if (llvm::is_contained(text, '\0'))
    return makeError("is not a text file; save it as UTF-8");
  if (!llvm::is_contained(text, '\n'))
    llvm::replace(text, '\r', '\n');
  return text;
}
