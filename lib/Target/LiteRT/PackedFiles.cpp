//===- PackedFiles.cpp - The zip that follows a model ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PackedFiles.h"

#include "llvm/Support/Endian.h"

using namespace quantopt;
using namespace llvm::support::endian;

namespace {

struct Directory {
  /// The positions of the zip's offset fields: first the central directory's,
  /// and then each file's.
  SmallVector<size_t> offsets;
  /// An offset plus `shift` is a position in the bytes.
  int64_t shift = 0;
};

} // namespace

static Directory readDirectory(StringRef bytes) {
  constexpr size_t kEndSize = 22, kEntrySize = 46;
  size_t end = bytes.rfind("PK\5\6");
  if (end == StringRef::npos || bytes.size() - end < kEndSize ||
      bytes.size() - end != kEndSize + read16le(bytes.data() + end + 20))
    return {};
  size_t size = read32le(bytes.data() + end + 12);
  if (size > end)
    return {};
  Directory directory{{end + 16},
                      static_cast<int64_t>(end - size) -
                          read32le(bytes.data() + end + 16)};
  for (size_t at = end - size; at < end;) {
    const char *entry = bytes.data() + at;
    if (end - at < kEntrySize || !bytes.substr(at).starts_with("PK\1\2"))
      return {};
    directory.offsets.push_back(at + 42);
    at += kEntrySize + read16le(entry + 28) + read16le(entry + 30) +
          read16le(entry + 32);
  }
  return directory;
}

std::string litert_file::takePackedFiles(StringRef bytes) {
  Directory directory = readDirectory(bytes);
  int64_t start = std::ssize(bytes);
  for (size_t at : directory.offsets)
    start = std::min(start, read32le(bytes.data() + at) + directory.shift);
  return start < 0 ? "" : placePackedFiles(bytes.substr(start), 0);
}

std::string litert_file::placePackedFiles(StringRef zip, uint32_t position) {
  Directory directory = readDirectory(zip);
  std::string placed = zip.str();
  for (size_t at : directory.offsets)
    write32le(&placed[at], read32le(&placed[at]) + directory.shift + position);
  return placed;
}
