//===- SamplePaths.cpp - Finds the files that hold samples ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SamplePaths.h"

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
  auto unread = llvm::filter_to_vector(paths, isOtherImage);
  llvm::erase_if(paths, std::not_fn(isSample));
  // A stray one leaves the samples as they were meant.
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
        "'{0}' holds no samples; put a .npz, .npy, JPEG or PNG file "
        "there for each",
        folder);
  if (!llvm::all_equal(llvm::map_range(paths, isImage)))
    return makeError(
        "'{0}' holds both images and arrays; keep one kind there, or "
        "list the samples in a text file",
        folder);
  return paths;
}

/// The runs of whole cells in `line`, the longest first. A path may hold what
/// separates cells.
static SmallVector<StringRef> listRuns(StringRef line) {
  constexpr size_t kMaxCells = 32;
  SmallVector<StringRef> cells, runs;
  llvm::SplitString(line, cells, kCellFiller);
  cells.truncate(std::min(cells.size(), kMaxCells));
  for (size_t count = cells.size(); count > 0; --count)
    for (size_t first = 0; first + count <= cells.size(); ++first)
      runs.emplace_back(cells[first].data(),
                        cells[first + count - 1].end() - cells[first].begin());
  return runs;
}

/// The path among the cells of a line, which may be quoted, and have Windows'
/// separators.
static std::string findListedPath(StringRef list, StringRef line) {
  std::string portable =
      llvm::sys::path::convert_to_slash(line, llvm::sys::path::Style::windows);
  std::string missing = resolveBeside(list, line.trim(kCellFiller));
  for (StringRef text : {line, StringRef(portable)})
    for (StringRef run : listRuns(text)) {
      std::string path = resolveBeside(list, run);
      if (!isSample(path))
        continue;
      if (llvm::sys::fs::exists(path))
        return path;
      if (run.find_first_of("\t,;") == StringRef::npos && !isSample(missing))
        missing = path;
    }
  return missing;
}

Expected<std::vector<std::string>> quantopt::readPathList(StringRef list) {
  QO_ASSIGN(std::vector<TextLine> lines, readLines(list));
  llvm::erase_if(lines, [](const TextLine &line) {
    return StringRef(line.text).trim(kCellFiller).empty();
  });
  std::vector<std::string> paths;
  for (const TextLine &line : lines) {
    std::string path = findListedPath(list, line.text);
    bool isHeader = &line == &lines.front() &&
                    line.text.find_first_of("./\\") == std::string::npos;
    if (llvm::sys::fs::exists(path))
      paths.push_back(path);
    else if (!isHeader)
      return makeError(
          "{0}:{1}: '{2}' does not exist; paths are relative to the list", list,
          line.number, path);
  }
  if (paths.empty())
    return makeError("'{0}' lists no samples that exist", list);
  return paths;
}
