//===- ModelFiles.cpp - Models by file extension --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/ModelFiles.h"

#include "ModelFolders.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Quantization/Report.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Target/ONNX/ONNX.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace quantopt;

static bool isOnnx(StringRef path) { return hasExtension(path, ".onnx"); }

static Expected<std::unique_ptr<llvm::MemoryBuffer>>
readModelFile(StringRef path) {
  QO_TRY(claimFile(path, "the model"));
  QO_ASSIGN(std::unique_ptr<llvm::MemoryBuffer> file, readFile(path));
  if (isOnnx(path) || isBytecode(*file))
    return file;
  QO_TRY(inContext(path, checkBracketDepth(file->getBuffer(), "//")));
  if (StringRef text = file->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    return llvm::MemoryBuffer::getMemBufferCopy(text,
                                                file->getBufferIdentifier());
  return file;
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
  QO_ASSIGN(std::unique_ptr<llvm::MemoryBuffer> file, readModelFile(path));
  if (isOnnx(path))
    return inContext(path,
                     importOnnx(file->getBuffer(), path, options, context));

  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(file), SMLoc());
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
  return llvm::createStringError(complaint);
}

Error quantopt::saveModel(ModuleOp module, StringRef path) {
  QO_TRY(claimFile(path, "the model", "saving"));
  return writeFile(path, [&](raw_ostream &os) -> Error {
    if (isOnnx(path))
      return exportOnnx(module, os, path);
    if (!hasExtension(path, ".mlirbc"))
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
class OnnxAdaptorPass final
    : public PassWrapper<OnnxAdaptorPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OnnxAdaptorPass)

  /// `input` is empty and `output` null where that side is MLIR.
  OnnxAdaptorPass(StringRef input, const OpPassManager &pipeline,
                  raw_ostream *output, StringRef outputPath)
      : input(input), pipeline(pipeline), output(output),
        outputPath(outputPath) {}

  StringRef getName() const override { return "ONNX files"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<net::NetDialect>();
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
    if (failed(net::report(module.getLoc(),
                           exportOnnx(module, *output, outputPath))))
      return signalPassFailure();
    uint64_t before = 0;
    if (state && !input.empty() && !llvm::sys::fs::file_size(input, before))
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

  QO_ASSIGN(std::unique_ptr<llvm::MemoryBuffer> file, readModelFile(input));
  if (isOnnx(input))
    file = llvm::MemoryBuffer::getMemBuffer("module {}", "<empty module>");
  QO_TRY(claimFile(output, "the model", "-o"));
  if (hasExtension(output, ".mlirbc"))
    config.emitBytecode(true);

  return writeFile(output, [&](raw_ostream &os) -> Error {
    config.setPassPipelineSetupFn([&, given = config](PassManager &passes) {
      // A note that prints the op would print its weights.
      passes.getContext()->printOpOnDiagnostic(false);
      if (failed(given.setupPassPipeline(passes)))
        return failure();
      if (isOnnx(input) || isOnnx(output)) {
        auto adaptor = std::make_unique<OnnxAdaptorPass>(
            isOnnx(input) ? StringRef(input) : "", passes,
            isOnnx(output) ? &os : nullptr, output);
        passes.clear();
        passes.addPass(std::move(adaptor));
      }
      return success();
    });
    if (failed(MlirOptMain(isOnnx(output) ? llvm::nulls() : os, std::move(file),
                           registry, config)))
      return llvm::createStringError("");
    return Error::success();
  });
}
