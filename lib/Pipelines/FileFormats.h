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

/// Describes one format of model files. Callers test its fields, and never
/// which format it is.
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
  /// Whether the reader needs no terminating zero, so that a file of any size
  /// can be mapped.
  bool isReadRaw = false;
  /// Whether the writer can move the channels of inputs and outputs last.
  bool movesChannels = false;
  /// Whether a folder that holds such files may be named as the model.
  bool isPublishedInFolders = false;
  /// Lists the files in which a model keeps weights. It may be null.
  std::set<std::string> (*listDataFiles)(StringRef bytes) = nullptr;
  /// Makes a network compute as the runtimes of this format do. It may be null.
  void (*prepareToRun)(mlir::func::FuncOp network) = nullptr;

  bool isMlir() const { return !form; }
};

/// Returns the format that the extension of `path` names, or else null.
const FileFormat *findFileFormat(StringRef path);

/// Returns the format of `path`, which is MLIR text for an unknown extension.
/// Fails for the extension of a format that we neither read nor write.
Expected<const FileFormat *> getFileFormat(StringRef path);

/// Returns ONNX's format, for functions that write ONNX whatever the path.
const FileFormat &getOnnxFormat();

/// Whether `path` ends in one of `extensions`, which spaces separate.
bool hasAnyExtension(StringRef path, StringRef extensions);

struct ModelFile {
  const FileFormat *format;
  std::unique_ptr<llvm::MemoryBuffer> buffer;
};

/// Reads the file at `path`. MLIR text loses its byte order mark, and is
/// refused if its brackets nest too deeply for the parser.
Expected<ModelFile> readModelFile(StringRef path);

/// Records the default target of `format` in `module`, unless the module has a
/// stage already. The options of the passes can still override it.
void selectDefaultTarget(const FileFormat &format, mlir::ModuleOp module);

/// Fails if what `passes` leave cannot be written in `format`.
Error checkCanHold(const FileFormat &format, mlir::OpPassManager &passes);

/// Adds the passes that make `module` ready for `format.write`. Fails if the
/// module must not become a runtime's file, because it is only calibrated, or
/// has ranges from random samples that nobody asked for.
Error addPassesBeforeWriting(const FileFormat &format, mlir::ModuleOp module,
                             mlir::OpPassManager &passes);

/// Runs the passes of `addPassesBeforeWriting` on a copy of `module`, and
/// writes the copy.
Error writeCopy(const FileFormat &format, mlir::ModuleOp module,
                llvm::raw_ostream &os, CompanionWriter writeCompanion);

} // namespace quantopt

#endif // QUANTOPT_LIB_PIPELINES_FILEFORMATS_H
