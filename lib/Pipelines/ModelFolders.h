//===- ModelFolders.h - Models with files beside them -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H
#define QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H

#include "quantopt/Support/Error.h"

namespace quantopt {

/// `path` itself, or for a folder the model that its `genai_config.json` names,
/// or else its only ONNX file.
Expected<std::string> findModelFile(StringRef path);

/// Whether the model at `source` is to be written as a folder too.
bool isFolderOutput(StringRef source, StringRef output);

/// Has `write` make the model's file in `output`, and copies the files that
/// stood beside it, such as its tokenizer.
Error writeModelFolder(StringRef source, StringRef output,
                       llvm::function_ref<Error(StringRef file)> write);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H
