//===- ModelFiles.cpp - Models by file extension --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/ModelFiles.h"
#include "ModelOutput.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "quantopt/Dialect/Net/IR/Upgrade.h"
#include "quantopt/Support/Job.h"

#include "FileFormats.h"
#include "ModelFolders.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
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

Expected<OwningOpRef<ModuleOp>>
quantopt::loadModel(StringRef source, MLIRContext &context,
                    const ImportOptions &options) {
  QO_ASSIGN(std::string path, findModelFile(source));
  QO_ASSIGN(ModelFile file, readModelFile(path));
  StringRef bytes = file.buffer->getBuffer();
  if (file.format == FileFormat::Onnx)
    return inContext(path, importOnnx(bytes, path, context, options));
  if (file.format == FileFormat::Tosa)
    return inContext(path, importTosa(bytes, path, context));

  // The weights of bytecode stay in its buffer.
  if (file.format == FileFormat::Bytecode && !getCurrentJob().mapsWeights) {
    file.buffer = llvm::MemoryBuffer::getMemBufferCopy(bytes, path);
    bytes = file.buffer->getBuffer();
  }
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
          parseSourceFile<ModuleOp>(sources, &context)) {
    QO_TRY(inContext(path, net::upgradeModule(*module)));
    // The parts of a decoder are looked for beside the file of its network.
    module->walk([&](func::FuncOp network) {
      if (isa<UnknownLoc>(network.getLoc()))
        network->setLoc(FileLineColLoc::get(&context, path, 0, 0));
    });
    return module;
  }
  StringRef remedy = explainUnparsed(bytes);
  return llvm::createStringError(complaint + (remedy.empty() ? "" : "\n") +
                                 remedy);
}

static Error writeModel(ModuleOp module, FileFormat format,
                        ModelOutput &output) {
  if (!isMlir(format))
    QO_TRY(checkCanDeploy(module));
  return output.write([&](raw_ostream &os, CompanionWriter companion) -> Error {
    if (format == FileFormat::Onnx)
      return exportOnnx(module, os, companion);
    if (format == FileFormat::Tosa)
      return convertAndExportTosa(module, os);
    if (format == FileFormat::Text) {
      module.print(os);
      return Error::success();
    }
    OwningOpRef<ModuleOp> copy = module.clone();
    forgetSourcePath(*copy);
    if (failed(writeBytecodeToFile(*copy, os)))
      return makeError("cannot write '{0}' as bytecode", output.getPath());
    return Error::success();
  });
}

Error quantopt::saveModel(ModuleOp module, StringRef path, StringRef source) {
  ModelOutput output(source, path, "saving");
  QO_TRY(output.open());
  QO_ASSIGN(FileFormat format, getFileFormat(output.getPath()));
  QO_TRY(writeModel(module, format, output));
  if (std::string omitted = output.describeOmitted(); !omitted.empty())
    emitRemark(module.getLoc(), omitted);
  return Error::success();
}

Error quantopt::saveOnnx(ModuleOp module, StringRef path) {
  ModelOutput output("", path, "saving");
  QO_TRY(output.open());
  return writeModel(module, FileFormat::Onnx, output);
}
