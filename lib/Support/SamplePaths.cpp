//===- SamplePaths.cpp - Finds the files that hold samples ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SamplePaths.h"

#include "Table.h"
#include "quantopt/Support/Files.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace quantopt;

bool quantopt::isImage(StringRef path) {
  return hasExtension(path, ".jpg") || hasExtension(path, ".jpeg") ||
         hasExtension(path, ".png");
}

bool quantopt::isArrayFile(StringRef path) {
  return hasExtension(path, ".npz") || hasExtension(path, ".npy");
}

bool quantopt::isSound(StringRef path) {
  return llvm::any_of(std::array{".wav", ".flac", ".mp3", ".ogg", ".opus",
                                 ".aif", ".aiff", ".m4a", ".aac", ".wma"},
                      std::bind_front(hasExtension, path));
}

std::string quantopt::getTestInputPath(StringRef folder, size_t index) {
  return (folder + "/input_" + llvm::Twine(index) + ".pb").str();
}

bool quantopt::isTestData(StringRef path) {
  return llvm::sys::fs::exists(getTestInputPath(path, 0));
}

static bool isSample(StringRef path) {
  return isArrayFile(path) || isImage(path) || isTestData(path);
}

static bool isOtherImage(StringRef path) {
  return llvm::any_of(std::array{".bmp", ".gif", ".tif", ".tiff", ".webp",
                                 ".heic", ".avif", ".ppm", ".pgm"},
                      std::bind_front(hasExtension, path));
}

bool quantopt::hasSampleExtension(StringRef path) {
  return isArrayFile(path) || isImage(path) || isOtherImage(path) ||
         isSound(path);
}

/// Adds the files of `folder` and of its subfolders, such as one for each
/// class.
static Error listDeeply(StringRef folder,
                        std::set<llvm::sys::fs::UniqueID> &seen,
                        std::vector<std::string> &files) {
  // A link may lead back up.
  llvm::sys::fs::UniqueID id{};
  if (!llvm::sys::fs::getUniqueID(folder, id) && !seen.insert(id).second)
    return Error::success();
  QO_ASSIGN(std::vector<std::string> paths, listFolder(folder));
  for (std::string &path : paths)
    if (isTestData(path) || !llvm::sys::fs::is_directory(path))
      files.push_back(std::move(path));
    else if (llvm::sys::path::filename(path) != "__MACOSX")
      QO_TRY(listDeeply(path, seen, files));
  return Error::success();
}

Expected<std::vector<std::string>> quantopt::findSamples(StringRef folder) {
  std::set<llvm::sys::fs::UniqueID> seen;
  std::vector<std::string> paths;
  QO_TRY(listDeeply(folder, seen, paths));
  // Arrays and spectrograms may lie beside the clips that they were made from.
  if (llvm::none_of(paths, isArrayFile) &&
      llvm::count_if(paths, isSound) > llvm::count_if(paths, isSample)) {
    llvm::erase_if(paths, std::not_fn(isSound));
    return paths;
  }
  auto unread = llvm::filter_to_vector(paths, isOtherImage);
  llvm::erase_if(paths, std::not_fn(isSample));
  // A few stray images in other formats are skipped without an error.
  if (10 * unread.size() > paths.size())
    return makeError(
        "'{0}' holds {1} that we can read, and {2} in another format, such "
        "as '{3}'; convert those to JPEG or PNG, or list the samples in a text "
        "file",
        folder,
        paths.size() == 1 ? "1 sample"
                          : std::to_string(paths.size()) + " samples",
        unread.size() == 1 ? "1 image"
                           : std::to_string(unread.size()) + " images",
        unread.front());
  if (paths.empty())
    return makeError(
        "'{0}' holds no samples; put a .npz, .npy, JPEG, PNG or sound file "
        "there for each",
        folder);
  if (!llvm::all_equal(llvm::map_range(paths, isImage)))
    return makeError(
        "'{0}' holds both images and arrays; keep one kind there, or "
        "list the samples in a text file",
        folder);
  return paths;
}

/// Resolves a path relative to the list, even with Windows' separators.
static std::string resolveListed(StringRef list, StringRef cell) {
  std::string path = resolveBeside(list, cell);
  if (!cell.contains('\\') || llvm::sys::fs::exists(path))
    return path;
  return resolveBeside(list, llvm::sys::path::convert_to_slash(
                                 cell, llvm::sys::path::Style::windows));
}

/// Whether a cell that names no file was meant to, unlike a title or a header.
static bool looksLikePath(StringRef list, StringRef cell) {
  StringRef folder = llvm::sys::path::parent_path(cell);
  return hasSampleExtension(cell) ||
         (!folder.empty() &&
          llvm::sys::fs::is_directory(resolveListed(list, folder)));
}

/// Guesses the column of paths in a list whose files are all missing, so that
/// the error can name a file.
static size_t findPathColumn(StringRef list, const Table &table) {
  for (const TableRow &row : table.rows)
    for (auto [column, cell] : llvm::enumerate(row.cells))
      if (looksLikePath(list, cell))
        return column;
  return 0;
}

/// Only this many rows are probed, since each cell takes a system call.
static constexpr size_t kProbedRows = 100;

Expected<bool> quantopt::isPathList(StringRef path) {
  QO_ASSIGN(auto file, readFile(path));
  QO_ASSIGN(std::string text, inContext(path, decodeText(file->getBuffer())));
  size_t numLines = 0, numPaths = 0;
  for (StringRef line : llvm::split(text, '\n')) {
    constexpr size_t kLongestRow = 4096;
    // A space may separate cells, or be a part of a name.
    SmallVector<StringRef> words;
    for (StringRef separators : {" \t\r,;|\"", "\t\r,;|\""})
      llvm::SplitString(line.take_front(kLongestRow).trim(), words, separators);
    if (words.empty())
      continue;
    // A sentence may mention a file, but hardly an array that exists.
    if (llvm::any_of(words, [&](StringRef word) {
          std::string listed = resolveListed(path, word);
          return isArrayFile(word) ? llvm::sys::fs::exists(listed)
                                   : isTestData(listed);
        }))
      return true;
    numPaths += llvm::any_of(words, hasSampleExtension) ? 1 : 0;
    if (++numLines == kProbedRows)
      break;
  }
  return 2 * numPaths >= numLines;
}

Expected<std::vector<std::string>> quantopt::readPathList(StringRef list) {
  auto namesSample = [&](StringRef cell) {
    std::string path = resolveListed(list, cell);
    return (isSample(path) || isSound(path)) && llvm::sys::fs::exists(path);
  };
  QO_ASSIGN(Table table, readTable(list, namesSample, kProbedRows));
  size_t column =
      table.nameColumn ? *table.nameColumn : findPathColumn(list, table);

  std::vector<std::string> paths;
  const TableRow *header = nullptr;
  for (const TableRow &row : table.rows) {
    StringRef cell = row[column];
    std::string path = resolveListed(list, cell);
    if (!cell.empty() &&
        (llvm::sys::fs::is_regular_file(path) || isTestData(path)))
      paths.push_back(path);
    else if (paths.empty() && !looksLikePath(list, cell))
      header = &row;
    else if (cell.empty())
      return makeError("{0}:{1}: column {2} has no path; add one, or remove "
                       "the line",
                       list, row.line, column + 1);
    // Lists that were joined repeat their header.
    else if (!header || row.cells != header->cells)
      return makeError("{0}:{1}: '{2}' {3}; paths are relative to the list",
                       list, row.line, path,
                       llvm::sys::fs::exists(path) ? "is no single sample"
                                                   : "does not exist");
  }
  if (paths.empty())
    return makeError("'{0}' lists no samples that exist; give each line a "
                     "path, relative to the list",
                     list);
  return paths;
}
