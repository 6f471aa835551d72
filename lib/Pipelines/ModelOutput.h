//===- ModelOutput.h - Where a model is written -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_MODELOUTPUT_H
#define QUANTOPT_LIB_PIPELINES_MODELOUTPUT_H

#include "ModelFolders.h"
#include "quantopt/Support/OutputSet.h"
#include <optional>

namespace quantopt {

/// Writes a model's file with its external data, or a folder with its models
/// and copies of what their loaders need. The new files replace the earlier
/// ones together, or not at all.
class ModelOutput {
public:
  using Filler =
      llvm::function_ref<Error(llvm::raw_ostream &, CompanionWriter)>;

  /// `source` is what the model was read from, and may be empty. `writer` names
  /// the option in messages.
  ModelOutput(StringRef source, StringRef output, StringRef writer)
      : source(source), paths{output.str()}, writer(writer) {}
  ModelOutput(const ModelOutput &) = delete;
  ~ModelOutput();

  /// Claims the models' files, and makes the folder if there is to be one. Call
  /// this first.
  Error open();
  /// Returns the output file of each model, in the order of `findModelFiles`.
  ArrayRef<std::string> getPaths() const { return paths; }

  /// Claims the files that are copied from the model's folder. Call this once
  /// the job's other files are claimed, to find a clash before the work.
  Error claimCopies();

  /// Writes the model for `path`, which is one of `getPaths`.
  Error write(StringRef path, Filler fill);
  /// Writes the copies, and moves all files to their final names.
  Error commit();

  /// Returns a remark that names the files which were not copied, or "" if
  /// there are none.
  std::string describeOmitted() const;

private:
  Expected<std::string> writeCompanion(StringRef path, StringRef suffix,
                                       FileFiller fill);
  Error writeCopies();
  std::string placeInFolder(StringRef name) const;

  std::string source;
  std::vector<std::string> paths;
  std::string writer;
  /// The folder is empty if the output is a single model's file.
  std::string folder;
  bool isFolderNew = false;
  FolderFiles others;
  std::optional<OutputSet> files;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_MODELOUTPUT_H
