//===- ModelFolders.h - Models with files beside them -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H
#define QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H

#include "quantopt/Support/Error.h"

namespace quantopt {

/// Calls `findModelFiles`, and fails if there are several files.
Expected<std::string> findModelFile(StringRef path);

/// Returns `path` relative to `folder`, which must be a prefix of it.
StringRef getNameWithin(StringRef folder, StringRef path);

/// Whether `source` is a folder, and `output` is to be written as a folder too.
bool isFolderOutput(StringRef source, StringRef output);

/// The other files of a model's folder, by their paths within it.
struct FolderFiles {
  /// Loaders may need these tokenizers, configurations, and further models with
  /// their data.
  std::vector<std::string> needed;
  /// These are checkpoints, variants of the models, samples, the job's own
  /// inputs, and files that quant-opt has written.
  std::vector<std::string> omitted;
};

/// Sorts the files that stand with `models` in `folder`, which is to be copied
/// to `output`. The models and their own data are in neither list.
Expected<FolderFiles> sortFolderFiles(StringRef folder,
                                      ArrayRef<std::string> models,
                                      StringRef output);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H
