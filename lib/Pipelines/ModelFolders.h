//===- ModelFolders.h - Models with files beside them -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H
#define QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H

#include "quantopt/Support/Error.h"

namespace quantopt {

/// As `findModelFiles`, but fails if there are several.
Expected<std::string> findModelFile(StringRef path);

/// Returns the path of a file in `folder` as it is seen from there.
StringRef getNameWithin(StringRef folder, StringRef path);

/// Whether the model at `source` is to be written as a folder too.
bool isFolderOutput(StringRef source, StringRef output);

/// The other files of a model's folder, by their paths within it.
struct FolderFiles {
  /// What loaders may need: tokenizers, configurations, and further models with
  /// their data.
  std::vector<std::string> needed;
  /// Checkpoints, variants of the models, samples, the job's own inputs, and
  /// what quant-opt has written.
  std::vector<std::string> omitted;
};

/// Sorts the files that stand with `models` in `folder`, which is to be copied
/// to `output`. The models and their own data are in neither list.
Expected<FolderFiles> sortFolderFiles(StringRef folder,
                                      ArrayRef<std::string> models,
                                      StringRef output);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_MODELFOLDERS_H
