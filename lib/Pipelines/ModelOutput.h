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

/// A model's file with its external data, or a folder with its models and
/// copies of what their loaders need. They replace the earlier files together,
/// or not at all.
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
  /// The file of each model, in the order of `findModelFiles`.
  ArrayRef<std::string> getPaths() const { return paths; }

  /// Claims the copies. Call it once the other files of the job are claimed, to
  /// find a clash before the work.
  Error claimCopies();

  /// Writes the model for one of those paths.
  Error write(StringRef path, Filler fill);
  /// Adds the copies, and gives all files their names.
  Error commit();

  /// Names the files that a written folder lacks. It is empty if there are
  /// none.
  std::string describeOmitted() const;

private:
  Expected<std::string> writeCompanion(StringRef path, StringRef suffix,
                                       FileFiller fill);
  Error writeCopies();
  std::string placeInFolder(StringRef name) const;

  std::string source;
  std::vector<std::string> paths;
  std::string writer;
  /// It is empty if only a file is written.
  std::string folder;
  bool isFolderNew = false;
  FolderFiles others;
  std::optional<OutputSet> files;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_MODELOUTPUT_H
