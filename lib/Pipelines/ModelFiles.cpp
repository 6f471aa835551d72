//===- ModelFiles.cpp - Models by file extension --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/ModelFiles.h"

#include "FileFormats.h"
#include "ModelFolders.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Quantization/Report.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Target/ONNX/ONNX.h"
#include "quantopt/Target/TOSA/TosaFile.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace quantopt;

namespace {
struct ModelFile {
  FileFormat format;
  std::unique_ptr<llvm::MemoryBuffer> buffer;
};
} // namespace

static Expected<ModelFile> readModelFile(StringRef path) {
  QO_ASSIGN(FileFormat format, getFileFormat(path));
  QO_TRY(claimFile(path, "the model"));
  QO_ASSIGN(std::unique_ptr<llvm::MemoryBuffer> file, readFile(path));
  // The first release wrote text under this name.
  if (format == FileFormat::Tosa && !file->getBuffer().contains('\0'))
    format = FileFormat::Text;
  if (!isMlir(format) || isBytecode(*file))
    return ModelFile{format, std::move(file)};
  QO_TRY(inContext(path, checkBracketDepth(file->getBuffer(), "//")));
  if (StringRef text = file->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    file =
        llvm::MemoryBuffer::getMemBufferCopy(text, file->getBufferIdentifier());
  return ModelFile{format, std::move(file)};
}

/// Adds the passes that leave the network of `module` in TOSA.
static Error addPassesToTosa(ModuleOp module, OpPassManager &passes) {
  QO_ASSIGN(func::FuncOp network, net::findNetwork(module));
  if (network->getParentOp()->getAttr(net::kStageAttr) ==
      StringAttr::get(module.getContext(), "quantized"))
    passes.addPass(createLowerToIntegerPass());
  if (net::usesDialect(network, net::NetDialect::getDialectNamespace()))
    passes.addPass(createConvertNetToTosaPass());
  return Error::success();
}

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

namespace {

/// A pipeline drops its analyses when it ends.
class KeepStatePass final
    : public PassWrapper<KeepStatePass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(KeepStatePass)

  explicit KeepStatePass(std::optional<QuantizeState> &kept) : kept(kept) {}

private:
  void runOnOperation() override {
    if (auto state = getCachedAnalysis<QuantizeState>())
      kept = state->get();
    markAllAnalysesPreserved();
  }

  std::optional<QuantizeState> &kept;
};

/// `MlirOptMain` can only parse and print MLIR. So it gets an empty module, and
/// this pass around the user's pipeline fills that and empties it again.
class FileAdaptorPass final
    : public PassWrapper<FileAdaptorPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FileAdaptorPass)

  /// `input` is empty and `output` null where that side is MLIR.
  FileAdaptorPass(StringRef input, const OpPassManager &pipeline,
                  raw_ostream *output, StringRef outputPath)
      : input(input), pipeline(pipeline), output(output),
        outputPath(outputPath) {}

  StringRef getName() const override { return "ONNX and TOSA files"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<net::NetDialect>();
    if (hasExtension(input, ".tosa") || hasExtension(outputPath, ".tosa"))
      createConvertNetToTosaPass()->getDependentDialects(registry);
    pipeline.getDependentDialects(registry);
  }

private:
  Error import(ModuleOp module) {
    QuantConfig config = peekConfig(pipeline);
    QO_ASSIGN(OwningOpRef<ModuleOp> imported,
              loadModel(input,
                        {.inputs = config.inputs, .outputs = config.outputs},
                        getContext()));
    module.getBodyRegion().takeBody(imported->getBodyRegion());
    module->setAttrs((*imported)->getAttrDictionary());
    module->setLoc(imported->getLoc());
    return Error::success();
  }

  LogicalResult write(ModuleOp module) {
    if (!hasExtension(outputPath, ".tosa"))
      return net::report(module.getLoc(),
                         exportOnnx(module, *output, outputPath));
    OpPassManager passes(ModuleOp::getOperationName());
    if (failed(net::report(module.getLoc(), addPassesToTosa(module, passes))) ||
        failed(runPipeline(passes, module)))
      return failure();
    return net::report(module.getLoc(), exportTosa(module, *output));
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!input.empty() &&
        failed(net::report(FileLineColLoc::get(&getContext(), input, 0, 0),
                           import(module))))
      return signalPassFailure();
    std::optional<QuantizeState> state;
    OpPassManager passes = pipeline;
    passes.addPass(std::make_unique<KeepStatePass>(state));
    if (failed(runPipeline(passes, module)))
      return signalPassFailure();
    if (!output)
      return;
    if (failed(write(module)))
      return signalPassFailure();
    uint64_t before = 0;
    if (state && !input.empty() && !hasExtension(outputPath, ".tosa") &&
        !llvm::sys::fs::file_size(input, before))
      reportFileSizes(*state, before, output->tell());
    module.getBody()->clear();
  }

  std::string input;
  OpPassManager pipeline;
  raw_ostream *output;
  std::string outputPath;
};

} // namespace

Error quantopt::optimizeFile(StringRef source, StringRef output,
                             DialectRegistry &registry,
                             MlirOptMainConfig config) {
  QO_ASSIGN(std::string input, findModelFile(source));
  if (isFolderOutput(source, output))
    return writeModelFolder(source, output, [&](StringRef file) {
      return optimizeFile(input, file, registry, config);
    });

  // The passes may find that such a file holds their samples, which says more.
  bool mayHoldSamples =
      hasExtension(output, ".npy") || hasExtension(output, ".npz");
  QO_ASSIGN(FileFormat format, getFileFormat(mayHoldSamples ? "" : output));
  QO_ASSIGN(ModelFile file, readModelFile(input));
  bool readsMlir = isMlir(file.format);
  if (!readsMlir)
    file.buffer =
        llvm::MemoryBuffer::getMemBuffer("module {}", "<empty module>");
  QO_TRY(claimFile(output, "the model", "-o"));
  if (format == FileFormat::Bytecode)
    config.emitBytecode(true);

  return writeFile(output, [&](raw_ostream &os) -> Error {
    bool isParsed = false;
    config.setPassPipelineSetupFn([&, given = config](PassManager &passes) {
      isParsed = true;
      // A note that prints the op would print its weights.
      passes.getContext()->printOpOnDiagnostic(false);
      if (failed(given.setupPassPipeline(passes)))
        return failure();
      if (!readsMlir || !isMlir(format)) {
        auto adaptor = std::make_unique<FileAdaptorPass>(
            readsMlir ? "" : StringRef(input), passes,
            isMlir(format) ? nullptr : &os, output);
        passes.clear();
        passes.addPass(std::move(adaptor));
      }
      return success();
    });
    if (succeeded(MlirOptMain(isMlir(format) ? os : llvm::nulls(),
                              llvm::MemoryBuffer::getMemBuffer(*file.buffer),
                              registry, config)))
      return getFileFormat(output).takeError();
    StringRef remedy =
        isParsed ? "" : explainUnparsed(file.buffer->getBuffer());
    return llvm::createStringError(
        remedy.empty() ? "" : input + ": " + remedy.str());
  });
}
