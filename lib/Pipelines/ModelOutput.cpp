//===- ModelOutput.cpp - Where a model is written -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ModelOutput.h"
#include "FileFormats.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Target/ONNX/ONNX.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;
using llvm::sys::path::filename;

ModelOutput::~ModelOutput() {
  files.reset();
  // This fails unless the folder is still empty.
  if (isFolderNew)
    std::ignore = fs::remove(folder);
}

std::string ModelOutput::placeInFolder(StringRef name) const {
  return joinBeside(folder + "/.", name);
}

Error ModelOutput::open() {
  std::string path = paths.front();
  if (!isFolderOutput(source, path)) {
    // A NumPy file holds samples, so it must not be overwritten even if the job
    // does not read it.
    if ((hasExtension(path, ".npy") || hasExtension(path, ".npz")) &&
        fs::exists(path))
      QO_TRY(claimFile(path, "the samples"));
    return files.emplace().claim(path, "the model", writer);
  }
  if (fs::equivalent(source, path))
    return makeError("'{0}' holds the float model; write to another folder",
                     path);
  QO_ASSIGN(std::vector<std::string> models, findModelFiles(source));
  folder = path;
  isFolderNew = !fs::exists(folder);
  if (std::error_code error =
          fs::create_directory(folder, /*IgnoreExisting=*/true, fs::all_all))
    return makeError("cannot make the folder '{0}': {1}", folder,
                     error.message());
  files.emplace(folder);
  paths.clear();
  // The source may be a folder of links into this one.
  for (const std::string &model : models)
    QO_TRY(claimFile(model, "the model"));
  for (const std::string &model : models) {
    paths.push_back(placeInFolder(getNameWithin(source, model)));
    QO_TRY(files->claim(paths.back(), "the new model", writer));
  }
  return Error::success();
}

Error ModelOutput::claimCopies() {
  if (folder.empty())
    return Error::success();
  auto models = llvm::map_to_vector(
      paths, [&](StringRef path) { return getNameWithin(folder, path).str(); });
  QO_ASSIGN(others, sortFolderFiles(source, models, folder));
  const std::shared_ptr<FileLedger> &ledger = getCurrentJob().files;
  auto isAnotherOutput = [&](const FileLedger::Claim &claim) {
    return !claim.writer.empty() && claim.writer != writer;
  };
  for (std::string &name : std::exchange(others.needed, {})) {
    std::string copy = placeInFolder(name);
    // A new report or the like takes the place of an old one, but not of a file
    // that loaders read.
    bool isOutdated =
        ledger && !name.ends_with("config.json") &&
        !name.starts_with("tokenizer") &&
        llvm::any_of(ledger->getClaims(files->locate(copy)), isAnotherOutput);
    if (!isOutdated)
      QO_TRY(files->claim(copy, "a copy from the model's folder", writer));
    (isOutdated ? others.omitted : others.needed).push_back(std::move(name));
  }
  return Error::success();
}

Error ModelOutput::writeCopies() {
  // Only now does the ledger know each file that a list of samples names.
  QO_TRY(claimCopies());
  for (const std::string &name : others.needed) {
    std::string original = source + "/" + name;
    QO_ASSIGN(auto file, readFile(original));
    auto fill = [&](llvm::raw_ostream &os) {
      os << file->getBuffer();
      return Error::success();
    };
    QO_TRY(files->write(placeInFolder(name), fill, original));
  }
  return Error::success();
}

Expected<std::string>
ModelOutput::writeCompanion(StringRef path, StringRef suffix, FileFiller fill) {
  std::string model = files->locate(path);
  std::string companion = (folder.empty() ? model : path.str()) + suffix.str();
  QO_TRY(files->claim(companion, "the model's weights", writer));
  QO_TRY(files->write(companion, fill, model));
  return filename(companion).str();
}

/// Lists the data files of `model`. It bypasses the ledger, which would take
/// the read for that of an input.
static std::set<std::string> peekExternalData(StringRef model) {
  auto file = llvm::MemoryBuffer::getFile(model);
  return file ? listExternalData((*file)->getBuffer())
              : std::set<std::string>();
}

/// Returns the data files that we wrote for the model which now lies at
/// `place`.
static std::set<std::string> findOwnData(StringRef place) {
  llvm::Regex ours("^" + llvm::Regex::escape(filename(place)) +
                   "\\.[0-9a-f]{8}\\.data$");
  auto isOurs = [&](StringRef name) { return ours.match(filename(name)); };
  if (!fs::exists(place) ||
      llvm::none_of(llvm::expectedToOptional(listFolder(joinBeside(place, ".")))
                        .value_or(std::vector<std::string>()),
                    isOurs))
    return {};
  std::set<std::string> names = peekExternalData(place);
  std::erase_if(names, [&](StringRef name) { return !ours.match(name); });
  return names;
}

/// Removes the data files `names`, unless a model beside `place` still reads
/// them, as a copy of the replaced model would.
static void removeUnreadData(StringRef place, std::set<std::string> names) {
  if (names.empty())
    return;
  auto neighbours =
      llvm::expectedToOptional(listFolder(joinBeside(place, ".")));
  if (!neighbours)
    return;
  for (const std::string &neighbour : *neighbours)
    if (fs::is_regular_file(neighbour) && !hasExtension(neighbour, ".data") &&
        (filename(neighbour).contains_insensitive(getOnnxFormat().extensions) ||
         filename(neighbour) == filename(place)))
      for (const std::string &name : peekExternalData(neighbour))
        names.erase(name);
  for (const std::string &name : names)
    std::ignore = fs::remove(joinBeside(place, name));
}

Error ModelOutput::write(StringRef path, Filler fill) {
  bool isStream = files->locate(path).empty();
  auto companion = std::bind_front(&ModelOutput::writeCompanion, this, path);
  return files->write(path, [&](llvm::raw_ostream &os) {
    return fill(os, isStream ? nullptr : CompanionWriter(companion));
  });
}

Error ModelOutput::commit() {
  QO_TRY(writeCopies());
  auto earlierData = llvm::map_to_vector(paths, [&](StringRef path) {
    std::string place = files->locate(path);
    return std::pair(place, findOwnData(place));
  });
  QO_TRY(files->commit());
  for (auto &[place, names] : earlierData)
    removeUnreadData(place, std::move(names));
  return Error::success();
}

std::string ModelOutput::describeOmitted() const {
  if (others.omitted.empty())
    return "";
  return llvm::formatv(
      "'{0}' does not get {1}, since checkpoints, variants, samples and the "
      "files of quant-opt are not copied",
      folder, formatNames(llvm::to_vector_of<StringRef>(others.omitted), 5));
}
