//===- ModelFolders.cpp - Models with files beside them -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ModelFolders.h"

#include "FileFormats.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Names.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;
using llvm::sys::path::filename;

static std::string join(StringRef folder, StringRef name) {
  return (folder.rtrim('/') + "/" + name).str();
}

static Expected<std::string> readDecoderName(StringRef path) {
  QO_ASSIGN(auto file, readFile(path));
  QO_ASSIGN(std::string text, decodeText(file->getBuffer()));
  QO_ASSIGN(llvm::json::Value root, llvm::json::parse(text));
  const llvm::json::Object *fields = root.getAsObject();
  for (StringRef key : {"model", "decoder"})
    fields = fields ? fields->getObject(key) : nullptr;
  StringRef name = fields ? fields->getString("filename").value_or("") : "";
  if (!hasExtension(name, ".onnx") || name != filename(name))
    return makeError("'model.decoder.filename' must name an ONNX file in this "
                     "folder; name the model's file in place of the folder");
  return name.str();
}

Expected<std::string> quantopt::findModelFile(StringRef path) {
  if (!fs::is_directory(path))
    return path.str();
  if (std::string config = join(path, "genai_config.json");
      fs::exists(config)) {
    QO_ASSIGN(std::string name, inContext(config, readDecoderName(config)));
    return join(path, name);
  }
  QO_ASSIGN(std::vector<std::string> files, listFolder(path));
  llvm::erase_if(files,
                 [](StringRef file) { return !hasExtension(file, ".onnx"); });
  if (files.empty())
    return makeError("'{0}' is a folder without an ONNX file; name a model",
                     path);
  if (files.size() > 1)
    return makeError("'{0}' is a folder with {1}; name one of them", path,
                     formatNames(llvm::map_to_vector(files, [](StringRef file) {
                       return filename(file);
                     })));
  return files.front();
}

bool quantopt::isFolderOutput(StringRef source, StringRef output) {
  if (!fs::is_directory(source) || output == "-")
    return false;
  if (fs::exists(output))
    return fs::is_directory(output);
  // Text is also the format of a name without a known extension.
  return llvm::expectedToOptional(getFileFormat(output)) == FileFormat::Text &&
         !hasExtension(output, ".mlir");
}

static bool holdsFloatWeights(StringRef file, StringRef model) {
  return filename(file).starts_with(filename(model)) ||
         hasExtension(file, ".safetensors");
}

Error quantopt::writeModelFolder(StringRef source, StringRef output,
                                 llvm::function_ref<Error(StringRef)> write) {
  if (fs::equivalent(source, output))
    return makeError("'{0}' holds the float model; write to another folder",
                     output);
  QO_ASSIGN(std::string model, findModelFile(source));
  QO_ASSIGN(std::vector<std::string> files, listFolder(source));
  bool isNew = !fs::exists(output);
  if (std::error_code error = fs::create_directory(output))
    return makeError("cannot make the folder '{0}': {1}", output,
                     error.message());
  if (Error error = write(join(output, filename(model)))) {
    if (isNew)
      std::ignore = fs::remove(output);
    return error;
  }
  for (const std::string &path : files) {
    if (!fs::is_regular_file(path) || holdsFloatWeights(path, model))
      continue;
    QO_ASSIGN(auto file, readFile(path));
    QO_TRY(writeText(join(output, filename(path)), file->getBuffer()));
  }
  return Error::success();
}
