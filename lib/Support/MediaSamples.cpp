//===- MediaSamples.cpp - Opens text and sound ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MediaSamples.h"

#include "SamplePaths.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Media.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace quantopt;
namespace fs = llvm::sys::fs;

std::string quantopt::findPublishedFile(StringRef model, StringRef name) {
  if (!fs::is_regular_file(model))
    return "";
  if (std::string path = joinBeside(model, name); fs::is_regular_file(path))
    return path;
  // Hugging Face's repositories keep their exports in a subfolder.
  namespace paths = llvm::sys::path;
  if (paths::filename(paths::parent_path(resolveBeside("", model))) != "onnx")
    return "";
  StringRef folder = paths::parent_path(model);
  std::string path = paths::filename(folder) == "onnx"
                         ? joinBeside(folder, name)
                         : joinBeside(model, ("../" + name).str());
  return fs::is_regular_file(path) ? path : "";
}

bool quantopt::takesTokens(ArrayRef<InputSpec> inputs) {
  return llvm::any_of(inputs, [](const InputSpec &input) {
    return (input.elementType == ElementType::I64 ||
            input.elementType == ElementType::I32) &&
           (input.shape.size() == 1 || input.shape.size() == 2);
  });
}

/// Returns the first of `names` that was published with any of the models.
static Expected<std::string> findSettings(ArrayRef<StringRef> names,
                                          const SampleFileOptions &options) {
  for (const std::string &model : options.models)
    for (StringRef name : names)
      if (std::string path = findPublishedFile(model, name); !path.empty()) {
        QO_TRY(claimFile(path, "the model"));
        return path;
      }
  return "";
}

static Expected<const MediaReader *> getReader(StringRef path,
                                               StringRef content) {
  if (const MediaReader *reader = getCurrentJob().media)
    return reader;
  return makeError("'{0}' holds {1}, which only the commands and the Python "
                   "module of the wheel can read; install the wheel of "
                   "quant-opt with its extra [{1}], or give arrays",
                   path, content);
}

Expected<SampleSourcePtr> quantopt::openText(StringRef path,
                                             ArrayRef<InputSpec> inputs,
                                             const SampleFileOptions &options) {
  if (hasExtension(path, ".csv") || hasExtension(path, ".tsv"))
    return makeError("'{0}' lists no samples that exist; give each line a "
                     "path, or save its sentences alone in a .txt file",
                     path);
  QO_ASSIGN(const MediaReader *reader, getReader(path, "text"));
  QO_ASSIGN(auto file, readFile(path));
  QO_ASSIGN(std::string text, inContext(path, decodeText(file->getBuffer())));
  if (size_t fault = 0; !llvm::json::isUTF8(text, &fault))
    return makeError("{0}:{1}: the text is not in UTF-8; save it as UTF-8",
                     path, StringRef(text).take_front(fault).count('\n') + 1);
  QO_ASSIGN(std::string tokenizer, findSettings({"tokenizer.json"}, options));
  return reader->openText(path, text, tokenizer, inputs);
}

Expected<SampleSourcePtr>
quantopt::openSounds(StringRef path, ArrayRef<std::string> paths,
                     ArrayRef<InputSpec> inputs,
                     const SampleFileOptions &options) {
  if (const auto *other = llvm::find_if_not(paths, isSound);
      other != paths.end())
    return makeError("'{0}' lists both sound and '{1}'; keep one kind there",
                     path, *other);
  QO_ASSIGN(const MediaReader *reader, getReader(path, "sound"));
  QO_ASSIGN(std::string preprocessor,
            findSettings({"preprocessor_config.json", "processor_config.json"},
                         options));
  if (preprocessor.empty())
    return makeError("'{0}' holds sound, but nothing tells how the model takes "
                     "that; put its 'preprocessor_config.json' beside it, or "
                     "give arrays",
                     path);
  return reader->openSounds(paths, preprocessor, inputs);
}
