//===- ModelFiles.cpp - Models by file extension --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/ModelFiles.h"

#include "FileFormats.h"
#include "ModelFolders.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Target/TOSA/TosaFile.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace quantopt;

/// Leaves `module` as it is.
static Error convertAndExportTosa(ModuleOp module, raw_ostream &os) {
  OwningOpRef<ModuleOp> copy = module.clone();
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  QO_TRY(addPassesToTosa(*copy, passes));
  std::string complaint;
  ScopedDiagnosticHandler capture(
      module.getContext(), [&](Diagnostic &diagnostic) {
        bool isError = diagnostic.getSeverity() == DiagnosticSeverity::Error;
        complaint += isError ? diagnostic.str() : "";
        return success(isError);
      });
  if (failed(passes.run(*copy)))
    return llvm::createStringError(complaint);
  return exportTosa(*copy, os);
}

Expected<OwningOpRef<ModuleOp>> quantopt::loadModel(StringRef path,
                                                    MLIRContext &context,
                                                    InputReader readInput) {
  return loadModel(path, {readInput}, context);
}

Expected<OwningOpRef<ModuleOp>>
quantopt::loadModel(StringRef source, const ImportOptions &options,
                    MLIRContext &context) {
  QO_ASSIGN(std::string path, findModelFile(source));
  QO_ASSIGN(ModelFile file, readModelFile(path));
  StringRef bytes = file.buffer->getBuffer();
  if (file.format == FileFormat::Onnx)
    return inContext(path, importOnnx(bytes, path, options, context));
  if (file.format == FileFormat::Tosa)
    return inContext(path, importTosa(bytes, path, context));

  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(file.buffer), SMLoc());
  std::string complaint;
  ScopedDiagnosticHandler capture(&context, [&](Diagnostic &diagnostic) {
    auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
    if (complaint.empty())
      complaint = llvm::formatv("{0}:{1}: {2}", path,
                                place ? place.getLine() : 0, diagnostic.str());
  });
  if (OwningOpRef<ModuleOp> module =
          parseSourceFile<ModuleOp>(sources, &context))
    return module;
  StringRef remedy = explainUnparsed(bytes);
  return llvm::createStringError(complaint + (remedy.empty() ? "" : "\n") +
                                 remedy);
}

Error quantopt::saveModel(ModuleOp module, StringRef path) {
  QO_TRY(claimFile(path, "the model", "saving"));
  QO_ASSIGN(FileFormat format, getFileFormat(path));
  return writeFile(path, [&](raw_ostream &os) -> Error {
    if (format == FileFormat::Onnx)
      return exportOnnx(module, os, path);
    if (format == FileFormat::Tosa)
      return convertAndExportTosa(module, os);
    if (format == FileFormat::Text)
      module.print(os);
    else if (failed(writeBytecodeToFile(module, os)))
      return makeError("cannot write '{0}' as bytecode", path);
    return Error::success();
  });
}
