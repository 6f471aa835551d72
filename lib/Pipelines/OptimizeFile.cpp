//===- OptimizeFile.cpp - mlir-opt's driver, for all our formats ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FileFormats.h"
#include "MlirFiles.h"
#include "ModelFolders.h"
#include "ModelOutput.h"
#include "RuntimeFiles.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Upgrade.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Quantization/Host.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Quantization/Report.h"
#include "quantopt/Quantization/RuntimeChoice.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace quantopt;
using Form = FileFormat::Form;

namespace {

/// Copies the `QuantizeState` out of a pipeline, which drops its analyses when
/// it ends.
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

/// Reads and writes the formats that `MlirOptMain` lacks. For such an input,
/// `MlirOptMain` gets an empty module, which this pass fills before it runs the
/// user's pipeline. For such an output, this pass writes the file and empties
/// the module.
class FileAdaptorPass final
    : public PassWrapper<FileAdaptorPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FileAdaptorPass)

  /// An input or an output in MLIR is left to `MlirOptMain`.
  FileAdaptorPass(StringRef input, const FileFormat &from,
                  const OpPassManager &pipeline, const FileFormat &to,
                  raw_ostream &output, CompanionWriter writeCompanion)
      : input(input), from(from), pipeline(pipeline), to(to), output(output),
        writeCompanion(writeCompanion) {}

  StringRef getName() const override { return "Model files"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<net::NetDialect>();
    if (from.form == Form::Tosa || to.form == Form::Tosa)
      createConvertNetToTosaPass()->getDependentDialects(registry);
    pipeline.getDependentDialects(registry);
  }

private:
  Error import(ModuleOp module) {
    QuantConfig config = peekConfig(pipeline);
    QO_ASSIGN(OwningOpRef<ModuleOp> imported,
              loadModel(input, getContext(),
                        {.inputs = config.inputs, .outputs = config.outputs}));
    module.getBodyRegion().takeBody(imported->getBodyRegion());
    module->setAttrs((*imported)->getAttrDictionary());
    module->setLoc(imported->getLoc());
    return Error::success();
  }

  LogicalResult write(ModuleOp module) {
    Location loc = module.getLoc();
    OpPassManager passes(ModuleOp::getOperationName());
    if (failed(net::report(loc, net::upgradeModule(module))) ||
        failed(net::report(loc, addPassesBeforeWriting(to, module, passes))) ||
        failed(runPipeline(passes, module)))
      return failure();
    return net::report(loc, to.write(module, output, writeCompanion));
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!from.isMlir() &&
        failed(net::report(FileLineColLoc::get(&getContext(), input, 0, 0),
                           import(module))))
      return signalPassFailure();
    if (to.checkSource &&
        failed(net::report(module.getLoc(), to.checkSource(module))))
      return signalPassFailure();
    // Only a module of MLIR can hold a target that its user has written.
    if (auto keys = module->getAttrOfType<DictionaryAttr>(net::kConfigAttr);
        !from.isMlir() || !keys || !keys.contains("target"))
      selectDefaultTarget(to, module);
    std::optional<QuantizeState> state;
    OpPassManager passes = pipeline;
    passes.addPass(std::make_unique<KeepStatePass>(state));
    if (failed(runPipeline(passes, module)))
      return signalPassFailure();
    if (to.isMlir())
      return;
    if (failed(write(module)))
      return signalPassFailure();
    uint64_t before = 0;
    if (state && !from.isMlir() && to.form == Form::Quantized &&
        !llvm::sys::fs::file_size(input, before))
      reportFileSizes(*state, before, output.tell());
    module.getBody()->clear();
  }

  std::string input;
  const FileFormat &from;
  OpPassManager pipeline;
  const FileFormat &to;
  raw_ostream &output;
  CompanionWriter writeCompanion;
};

class UpgradePass final
    : public PassWrapper<UpgradePass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UpgradePass)

  StringRef getName() const override { return "Upgrade"; }

private:
  void runOnOperation() override {
    if (failed(net::report(getOperation().getLoc(),
                           net::upgradeModule(getOperation()))))
      signalPassFailure();
  }
};

} // namespace

/// Tells the check about the input and the output, and fails before any work if
/// it needs a runtime that cannot be found.
static Error prepareRuntime(PassManager &passes, StringRef input,
                            const FileFormat &to) {
  if (llvm::none_of(passes.getPasses(), [](Pass &pass) {
        return findStageAfter(pass) == QuantizeState::Stage::Quantized;
      }))
    return Error::success();
  MLIRContext &context = *passes.getContext();
  Host::get(context).deployment.isExpected = to.form == Form::Quantized;
  noteFloatFile(input, context);
  return checkRuntimeIsFound(peekConfig(passes), context);
}

/// Takes the model `input` through the passes, and writes it to `path`, which
/// is one of the paths of `destination`.
static Error optimizeModel(StringRef source, const std::string &input,
                           ModelOutput &destination, StringRef path,
                           DialectRegistry &registry,
                           MlirOptMainConfig config) {
  QO_ASSIGN(ModelFile file, readModelFile(input));
  bool readsMlir = file.format->isMlir();
  if (!readsMlir)
    file.buffer =
        llvm::MemoryBuffer::getMemBuffer("module {}", "<empty module>");
  QO_ASSIGN(const FileFormat *format, getFileFormat(path));
  if (format->isBytecode)
    config.emitBytecode(true);

  auto checkAhead = [&](PassManager &passes) -> Error {
    QO_TRY(claimPassFiles(passes));
    if (destination.getPaths().size() > 1)
      QO_TRY(checkNoFileIsShared(source, "-o"));
    QO_TRY(destination.claimCopies());
    QO_TRY(prepareRuntime(passes, input, *format));
    return inContext(path, checkCanHold(*format, passes));
  };
  auto run = [&](raw_ostream &os, CompanionWriter writeCompanion) -> Error {
    bool isParsed = false;
    std::string refusal;
    config.setPassPipelineSetupFn([&, given = config](PassManager &passes) {
      isParsed = true;
      // A note that prints the op would print its weights.
      passes.getContext()->printOpOnDiagnostic(false);
      Host::get(*passes.getContext()).printsRemarks = true;
      // `--pass-pipeline` drops this pass, so each reader upgrades as well.
      if (readsMlir)
        passes.addPass(std::make_unique<UpgradePass>());
      if (failed(given.setupPassPipeline(passes)))
        return failure();
      refusal = toString(checkAhead(passes));
      if (!refusal.empty())
        return failure();
      informCalibration(passes, format->form == Form::Tosa);
      if (!readsMlir || !format->isMlir()) {
        auto adaptor = std::make_unique<FileAdaptorPass>(
            input, *file.format, passes, *format, os, writeCompanion);
        passes.clear();
        passes.addPass(std::move(adaptor));
      }
      if (given.shouldEmitBytecode())
        passes.addPass(createForgetSourcePathPass());
      return success();
    });
    if (succeeded(MlirOptMain(format->isMlir() ? os : llvm::nulls(),
                              llvm::MemoryBuffer::getMemBuffer(*file.buffer),
                              registry, config)))
      return Error::success();
    StringRef remedy =
        isParsed ? "" : explainUnparsed(file.buffer->getBuffer());
    return llvm::createStringError(
        remedy.empty() ? refusal : input + ": " + remedy.str());
  };
  return destination.write(path, run);
}

Error quantopt::optimizeFile(StringRef source, StringRef output,
                             DialectRegistry &registry,
                             MlirOptMainConfig config) {
  QO_ASSIGN(std::vector<std::string> inputs, findModelFiles(source));
  if (inputs.size() > 1 && !isFolderOutput(source, output))
    return makeError("{0}, or give -o a folder",
                     toString(findModelFile(source).takeError()));
  QO_TRY(getFileFormat(inputs.front()).takeError());
  QO_TRY(claimFile(inputs.front(), "the model"));
  ModelOutput destination(source, output, "-o");
  QO_TRY(destination.open());
  for (auto [input, path] : llvm::zip_equal(inputs, destination.getPaths()))
    QO_TRY(optimizeModel(source, input, destination, path, registry, config));
  QO_TRY(destination.commit());
  if (std::string omitted = destination.describeOmitted(); !omitted.empty())
    llvm::WithColor::remark() << omitted << '\n';
  return Error::success();
}
