//===- ModelFolders.cpp - Models with files beside them -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ModelFolders.h"
#include "quantopt/Calibration/StatisticsFile.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Job.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include "FileFormats.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Names.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;
using llvm::sys::path::filename;

static std::string within(StringRef folder, StringRef name) {
  return (folder.rtrim('/') + "/" + name).str();
}

static bool isFolderModel(StringRef path) {
  const FileFormat *format = findFileFormat(path);
  return format && format->isPublishedInFolders;
}

static Expected<std::string> readDecoderName(StringRef path) {
  QO_ASSIGN(auto file, readFile(path));
  QO_ASSIGN(std::string text, decodeText(file->getBuffer()));
  QO_ASSIGN(llvm::json::Value root, llvm::json::parse(text));
  const llvm::json::Object *fields = root.getAsObject();
  for (StringRef key : {"model", "decoder"})
    fields = fields ? fields->getObject(key) : nullptr;
  StringRef name = fields ? fields->getString("filename").value_or("") : "";
  if (!isFolderModel(name) || name != filename(name))
    return makeError("'model.decoder.filename' must name an ONNX file in this "
                     "folder; name the model's file in place of the folder");
  return name.str();
}

/// Whether `path` is one of `models` in another precision, or optimized, as the
/// names in Hugging Face's repositories and in our own guides say.
static bool isVariant(StringRef path, ArrayRef<std::string> models) {
  static const llvm::Regex kMark(
      "^([._-](O[1-4]|b?fp?16|[qu]*int(4|8|16)|q[2-8](f16)?|bnb4|quant|"
      "quantized|dynamic|opt|optimized)([._-][[:alnum:]]+)*)\\.onnx$",
      llvm::Regex::IgnoreCase);
  return llvm::any_of(models, [&](StringRef model) {
    StringRef mark = path;
    return mark.consume_front(model.rsplit('.').first) && kMark.match(mark);
  });
}

Expected<std::vector<std::string>> quantopt::findModelFiles(StringRef path) {
  if (!fs::is_directory(path))
    return std::vector{path.str()};
  if (std::string config = within(path, "genai_config.json");
      fs::exists(config)) {
    QO_ASSIGN(std::string name, inContext(config, readDecoderName(config)));
    return std::vector{within(path, name)};
  }
  // Hugging Face's repositories keep their exports in a subfolder.
  for (const std::string &folder : {path.str(), within(path, "onnx")}) {
    if (!fs::is_directory(folder))
      continue;
    QO_ASSIGN(std::vector<std::string> files, listFolder(folder));
    llvm::erase_if(files, std::not_fn(isFolderModel));
    std::erase_if(
        files, [all = files](StringRef file) { return isVariant(file, all); });
    if (!files.empty())
      return files;
  }
  return makeError("'{0}' is a folder without an ONNX file; name a model",
                   path);
}

StringRef quantopt::getNameWithin(StringRef folder, StringRef path) {
  return path.drop_front(folder.rtrim('/').size()).ltrim('/');
}

Expected<std::string> quantopt::findModelFile(StringRef path) {
  QO_ASSIGN(std::vector<std::string> files, findModelFiles(path));
  if (files.size() > 1)
    return makeError("'{0}' is a folder with {1}; name one of them", path,
                     formatNames(llvm::map_to_vector(
                         files, std::bind_front(getNameWithin, path))));
  return files.front();
}

Error quantopt::checkNoFileIsShared(StringRef folder, StringRef writer) {
  const std::shared_ptr<FileLedger> &ledger = getCurrentJob().files;
  std::string other = ledger ? ledger->findWriter(writer) : "";
  if (other.empty())
    return Error::success();
  return makeError("{0} names one file, but '{1}' holds several models; drop "
                   "it, or quantize each model by its own name",
                   other, folder);
}

bool quantopt::isFolderOutput(StringRef source, StringRef output) {
  if (!fs::is_directory(source) || output == "-")
    return false;
  if (fs::exists(output))
    return fs::is_directory(output);
  return !errorToBool(getFileFormat(output).takeError()) &&
         !findFileFormat(output);
}

/// Whether the file holds weights for a framework, or an index of such files.
static bool isCheckpoint(StringRef name, StringRef bytes) {
  name.consume_back(".index.json");
  if (hasAnyExtension(name, ".safetensors .pt .pth .pt2 .ckpt .h5 .keras "
                            ".msgpack .ot .gguf .tflite .pb .mlmodel .ort "
                            ".data _data") ||
      name.starts_with("openvino_"))
    return true;
  // Voices and tokenizers use `.bin` too. PyTorch's archives start with a
  // pickle.
  constexpr size_t kHeaderSize = 256;
  return hasExtension(name, ".bin") &&
         (name.contains_insensitive("model") ||
          name.contains_insensitive("weight") ||
          bytes.take_front(kHeaderSize).contains("data.pkl"));
}

/// Whether the file holds statistics, a module or a report. Such files describe
/// the float model, and may hold samples.
static bool isOurOutput(StringRef name, StringRef bytes) {
  return StatisticsFile::hasMagic(bytes) ||
         (findFileFormat(name) && !isFolderModel(name)) ||
         (hasAnyExtension(name, ".json .html") &&
          bytes.contains("\"integer_share\""));
}

static bool mayHoldSamples(StringRef name) {
  return hasAnyExtension(name, ".npy .npz .jpg .jpeg .png .wav .flac .mp3 .ogg "
                               ".opus .m4a .parquet .jsonl");
}

/// Whether the job reads or writes the file for a purpose of its own.
static bool belongsToJob(StringRef path) {
  const std::shared_ptr<FileLedger> &ledger = getCurrentJob().files;
  return ledger && llvm::any_of(ledger->getClaims(findPlace(path)),
                                [](const FileLedger::Claim &claim) {
                                  return !claim.kind.empty() &&
                                         !claim.kind.starts_with("the model");
                                });
}

/// Adds the files under `folder`, but not those of a subfolder that holds
/// another version of `model`. Links may lead to a folder twice, which `seen`
/// prevents.
static Error collectFiles(StringRef folder, StringRef model,
                          llvm::StringSet<> &seen,
                          std::vector<std::string> &files) {
  QO_ASSIGN(std::vector<std::string> paths, listFolder(folder));
  for (const std::string &path : paths) {
    if (fs::is_regular_file(path))
      files.push_back(path);
    else if (fs::is_directory(path) && !fs::exists(within(path, model)) &&
             seen.insert(findPlace(path)).second)
      QO_TRY(collectFiles(path, model, seen, files));
  }
  return Error::success();
}

Expected<FolderFiles> quantopt::sortFolderFiles(StringRef folder,
                                                ArrayRef<std::string> models,
                                                StringRef output) {
  std::vector<std::string> paths;
  llvm::StringSet<> seen{findPlace(folder), findPlace(output)};
  QO_TRY(collectFiles(folder, models.front(), seen, paths));
  auto getName = std::bind_front(getNameWithin, folder);

  llvm::StringSet<> ownData, otherData;
  std::string settings;
  for (const std::string &path : paths) {
    StringRef name = getName(path);
    bool isSettings = name.ends_with("config.json");
    const FileFormat *format = findFileFormat(name);
    if (belongsToJob(path) || isVariant(name, models) ||
        !(isSettings || (format && format->listDataFiles)))
      continue;
    QO_ASSIGN(auto file, readFile(path));
    if (isSettings)
      settings += file->getBuffer();
    else
      for (const std::string &data : format->listDataFiles(file->getBuffer()))
        (llvm::is_contained(models, name) ? ownData : otherData)
            .insert(joinBeside(name, data));
  }

  auto isNeeded = [&](StringRef path) -> Expected<bool> {
    StringRef name = filename(path);
    if (belongsToJob(path) || isVariant(getName(path), models))
      return false;
    if (mayHoldSamples(name))
      return StringRef(settings).contains((name + "\"").str());
    QO_ASSIGN(auto file, readFile(path));
    return !isCheckpoint(name, file->getBuffer()) &&
           !isOurOutput(name, file->getBuffer());
  };
  FolderFiles files;
  for (const std::string &path : paths) {
    StringRef name = getName(path);
    if (llvm::is_contained(models, name) ||
        (ownData.contains(name) && !otherData.contains(name)))
      continue;
    QO_ASSIGN(bool keeps, otherData.contains(name) ? true : isNeeded(path));
    (keeps ? files.needed : files.omitted).push_back(name.str());
  }
  return files;
}
