//===- FileFormats.h - The table of the formats of model files ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_PIPELINES_FILEFORMATS_H
#define QUANTOPT_LIB_PIPELINES_FILEFORMATS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "quantopt/Pipelines/Pipeline.h"
#include "quantopt/Target/ONNX/ONNX.h"

namespace quantopt {

/// One row of the table. Code asks a row what it needs to know, and never which
/// row it is.
struct FileFormat {
  using Form = QuantizationOptions::Form;

  StringRef name;
  /// Spaces separate the extensions. Messages recommend the first.
  StringRef extensions;
  /// The target that a module is written for if it records none. It is empty if
  /// the format needs no target.
  StringRef defaultTarget;

  Expected<mlir::OwningOpRef<mlir::ModuleOp>> (*read)(
      std::unique_ptr<llvm::MemoryBuffer> file, StringRef path,
      mlir::MLIRContext &context, const ImportOptions &options);
  /// Adds the passes that `module` must go through before `write`. It may be
  /// null.
  Error (*addPasses)(const FileFormat &format, mlir::ModuleOp module,
                     mlir::OpPassManager &passes);
  Error (*write)(mlir::ModuleOp module, llvm::raw_ostream &os,
                 CompanionWriter writeCompanion);

  /// The form of the networks in such a file. It is unset for MLIR's own
  /// formats, which hold any module.
  std::optional<Form> form;
  /// Fails if no pass could make `module` fit for `write`. It may be null.
  Error (*checkSource)(mlir::ModuleOp module) = nullptr;
  bool isBytecode = false;
  /// Whether its reader needs no zero after the bytes, so any file is mapped.
  bool isReadRaw = false;
  /// Whether its writer can give inputs and outputs their channels last.
  bool movesChannels = false;
  /// Whether a folder may stand for the one such file that it holds.
  bool isPublishedInFolders = false;
  /// Lists the files in which a model keeps weights. It may be null.
  std::set<std::string> (*listDataFiles)(StringRef bytes) = nullptr;
  /// Makes a network compute as the runtimes of this format do. It may be null.
  void (*prepareToRun)(mlir::func::FuncOp network) = nullptr;

  bool isMlir() const { return !form; }
};

/// Returns the format that the extension of `path` names, or else null.
const FileFormat *findFileFormat(StringRef path);

/// The same, but a path without a known extension is MLIR text. Fails for the
/// extension of a format that we neither read nor write.
Expected<const FileFormat *> getFileFormat(StringRef path);

/// Serves the functions that are named after ONNX, whatever the path.
const FileFormat &getOnnxFormat();

/// Whether `path` ends in one of `extensions`, which spaces separate.
bool hasAnyExtension(StringRef path, StringRef extensions);

struct ModelFile {
  const FileFormat *format;
  std::unique_ptr<llvm::MemoryBuffer> buffer;
};

/// Text comes without a byte order mark, and is safe to parse.
Expected<ModelFile> readModelFile(StringRef path);

/// Makes the target of `format` that of `module`, unless a pass has run on
/// that. The user's own choice comes on top.
void selectDefaultTarget(const FileFormat &format, mlir::ModuleOp module);

/// Fails if what `passes` leave cannot be written in `format`.
Error checkCanHold(const FileFormat &format, mlir::OpPassManager &passes);

/// Adds the passes that make `module` ready for `format.write`. Fails if it
/// must not become a runtime's file: it is only calibrated, or has ranges from
/// random samples that nobody asked for.
Error addPassesBeforeWriting(const FileFormat &format, mlir::ModuleOp module,
                             mlir::OpPassManager &passes);

/// Runs those passes on a copy of `module`, and writes the copy.
Error writeCopy(const FileFormat &format, mlir::ModuleOp module,
                llvm::raw_ostream &os, CompanionWriter writeCompanion);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_FILEFORMATS_H
