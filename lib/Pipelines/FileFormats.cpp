//===- FileFormats.cpp - The table of the formats of model files ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FileFormats.h"
#include "MlirFiles.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "quantopt/Conversion/LiteRt.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/Verify.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Pipelines/ModelFiles.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Quantization/Steps.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Job.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Target/GGUF/GGUF.h"
#include "quantopt/Target/LiteRT/LiteRtFile.h"
#include "quantopt/Target/TOSA/TosaFile.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;
using Form = FileFormat::Form;
using Buffer = std::unique_ptr<llvm::MemoryBuffer>;

static Error addSpellingPass(const FileFormat &format, ModuleOp module,
                             OpPassManager &passes) {
  if (BlockType layout = net::findLayout(module); layout != BlockType::None)
    return makeError("{0} has no weights in {1}; write a .gguf file, or "
                     "quantize the float model with 'target={2}'",
                     format.name, getName(layout), format.defaultTarget);
  passes.addPass(createSpellForRuntimePass({format.defaultTarget.str()}));
  return Error::success();
}

static constexpr FileFormat kOnnx{
    .name = "ONNX",
    .extensions = ".onnx",
    .defaultTarget = "onnxruntime",
    .read =
        [](Buffer file, StringRef path, MLIRContext &context,
           const ImportOptions &options) {
          return inContext(
              path, importOnnx(file->getBuffer(), path, context, options));
        },
    .addPasses = addSpellingPass,
    .write = exportOnnx,
    .form = Form::Quantized,
    .isPublishedInFolders = true,
    .listDataFiles = listExternalData,
    .prepareToRun = net::promoteBetweenCasts};

static constexpr FileFormat kGguf{
    .name = "GGUF",
    .extensions = ".gguf",
    .read =
        [](Buffer file, StringRef path, MLIRContext &context,
           const ImportOptions &) {
          return inContext(path, importGguf(std::move(file), path, context));
        },
    .write = [](ModuleOp module, raw_ostream &os,
                CompanionWriter) { return exportGguf(module, os); },
    .form = Form::Quantized,
    .checkSource = checkCameFromGguf,
    .isReadRaw = true};

static Expected<OwningOpRef<ModuleOp>> readLiteRt(Buffer file, StringRef path,
                                                  MLIRContext &context,
                                                  const ImportOptions &) {
  QO_ASSIGN(OwningOpRef<ModuleOp> module,
            inContext(path, importLiteRt(file->getBuffer(), path, context)));
  for (func::FuncOp network : module->getOps<func::FuncOp>())
    QO_TRY(inContext(path, convertLiteRtToNet(network)));
  selectDefaultTarget(*findFileFormat(path), *module);
  return module;
}

static constexpr FileFormat kLiteRt{
    .name = "LiteRT",
    .extensions = ".tflite .litert",
    .defaultTarget = "litert",
    .read = readLiteRt,
    .addPasses = [](const FileFormat &, ModuleOp,
                    OpPassManager &passes) -> Error {
      passes.addPass(createConvertNetToLiteRtPass());
      return Error::success();
    },
    .write = [](ModuleOp module, raw_ostream &os,
                CompanionWriter) { return exportLiteRt(module, os); },
    .form = Form::Quantized,
    .isReadRaw = true,
    .movesChannels = true};

static Error addPassesToTosa(const FileFormat &, ModuleOp module,
                             OpPassManager &passes) {
  QO_ASSIGN(func::FuncOp network, net::findNetwork(module));
  if (getStage(network->getParentOp()->getAttrDictionary()) == "quantized")
    passes.addPass(createLowerToIntegerPass());
  if (net::usesDialect(network, net::NetDialect::getDialectNamespace()))
    passes.addPass(createConvertNetToTosaPass());
  return Error::success();
}

static constexpr FileFormat kTosa{
    .name = "TOSA",
    .extensions = ".tosa",
    .read =
        [](Buffer file, StringRef path, MLIRContext &context,
           const ImportOptions &) {
          return inContext(path, importTosa(file->getBuffer(), path, context));
        },
    .addPasses = addPassesToTosa,
    .write = [](ModuleOp module, raw_ostream &os,
                CompanionWriter) { return exportTosa(module, os); },
    .form = Form::Tosa};

static constexpr FileFormat kText{
    .name = "MLIR text",
    .extensions = ".mlir",
    .read =
        [](Buffer file, StringRef path, MLIRContext &context,
           const ImportOptions &) {
          return parseMlir(std::move(file), path, context);
        },
    .write = [](ModuleOp module, raw_ostream &os, CompanionWriter) -> Error {
      module.print(os);
      return Error::success();
    }};

static constexpr FileFormat kBytecode{
    .name = "MLIR bytecode",
    .extensions = ".mlirbc",
    .read =
        [](Buffer file, StringRef path, MLIRContext &context,
           const ImportOptions &) {
          // The weights of bytecode stay in its buffer.
          if (!getCurrentJob().mapsWeights)
            file =
                llvm::MemoryBuffer::getMemBufferCopy(file->getBuffer(), path);
          return parseMlir(std::move(file), path, context);
        },
    .addPasses = [](const FileFormat &, ModuleOp,
                    OpPassManager &passes) -> Error {
      passes.addPass(createForgetSourcePathPass());
      return Error::success();
    },
    .write = [](ModuleOp module, raw_ostream &os, CompanionWriter) -> Error {
      if (failed(writeBytecodeToFile(module, os)))
        return makeError("cannot write the module as bytecode");
      return Error::success();
    },
    .isBytecode = true};

static constexpr const FileFormat *kFormats[] = {&kOnnx, &kGguf, &kLiteRt,
                                                 &kTosa, &kText, &kBytecode};

namespace {
struct ForeignFormat {
  StringRef extensions, name, route;
};
} // namespace

static constexpr ForeignFormat kForeignFormats[] = {
    {".pb .h5 .keras", "TensorFlow", "tf2onnx converts those to ONNX"},
    {".pt .pth .pt2 .pte .ckpt .safetensors", "PyTorch",
     "torch.onnx.export and torch-mlir convert those"},
    {".ort", "ONNX Runtime's own", "its tools make those from ONNX"},
    {".vmfb", "IREE", "iree-compile makes those from TOSA"},
    {".engine .plan .trt", "TensorRT", "trtexec makes those from ONNX"},
    {".dlc", "Qualcomm's", "its tools make those from ONNX"},
    {".xml", "OpenVINO", "OpenVINO reads ONNX"},
    {".mlmodel .mlpackage", "Core ML", "ONNX Runtime can run ONNX on Core ML"},
    {".ggml", "GGML", "llama.cpp converts those to GGUF"},
    {".npy .npz", "NumPy", "those hold samples, not models"},
};

bool quantopt::hasAnyExtension(StringRef path, StringRef extensions) {
  return llvm::any_of(llvm::split(extensions, ' '), [&](StringRef extension) {
    return hasExtension(path, extension);
  });
}

std::string quantopt::listModelExtensions() {
  auto usual = llvm::map_to_vector(kFormats, [](const FileFormat *format) {
    return format->extensions.split(' ').first;
  });
  return llvm::join(ArrayRef(usual).drop_back(), ", ") + " or " +
         usual.back().str();
}

const FileFormat &quantopt::getOnnxFormat() { return kOnnx; }

const FileFormat *quantopt::findFileFormat(StringRef path) {
  for (const FileFormat *format : kFormats)
    if (hasAnyExtension(path, format->extensions))
      return format;
  return nullptr;
}

Expected<const FileFormat *> quantopt::getFileFormat(StringRef path) {
  for (const ForeignFormat &format : kForeignFormats)
    if (hasAnyExtension(path, format.extensions))
      return makeError("{0}: quant-opt neither reads nor writes {1} files as "
                       "models; use {2} ({3})",
                       path, format.name, listModelExtensions(), format.route);
  const FileFormat *format = findFileFormat(path);
  return format ? format : &kText;
}

void quantopt::selectDefaultTarget(const FileFormat &format, ModuleOp module) {
  if (format.defaultTarget.empty() || module->hasAttr(net::kStageAttr))
    return;
  NamedAttrList keys(module->getAttrOfType<DictionaryAttr>(net::kConfigAttr));
  keys.erase("target");
  if (format.defaultTarget != QuantConfig().target)
    keys.set("target",
             StringAttr::get(module.getContext(), format.defaultTarget));
  if (keys.empty())
    module->removeAttr(net::kConfigAttr);
  else
    module->setAttr(net::kConfigAttr, keys.getDictionary(module.getContext()));
}

Expected<ModelFile> quantopt::readModelFile(StringRef path) {
  QO_ASSIGN(const FileFormat *format, getFileFormat(path));
  QO_TRY(claimFile(path, "the model"));
  QO_ASSIGN(Buffer file,
            format->isReadRaw ? readBinaryFile(path) : readFile(path));
  // The first release wrote text under TOSA's extension.
  if (format == &kTosa && !file->getBuffer().contains('\0'))
    format = &kText;
  if (!format->isMlir() || isBytecode(*file))
    return ModelFile{format, std::move(file)};
  QO_TRY(inContext(path, checkBracketDepth(file->getBuffer(), "//")));
  if (StringRef text = file->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    file =
        llvm::MemoryBuffer::getMemBufferCopy(text, file->getBufferIdentifier());
  return ModelFile{format, std::move(file)};
}

static Error refuseUnquantized() {
  return makeError("the model is calibrated but not quantized, so the file "
                   "would hold the float model; add --quantize, or write a "
                   ".mlir or .mlirbc file");
}

static Error checkCanDeploy(ModuleOp module) {
  for (DictionaryAttr record : listRecords(module)) {
    if (record.contains(net::kRandomRangesAttr))
      return makeError(
          "the ranges come from random samples, which would ruin the model; "
          "calibrate with 'data=PATH', or with 'data=random' for a smoke test");
    if (getStage(record) == "calibrated")
      return refuseUnquantized();
  }
  return Error::success();
}

static Error checkKeepsLayout(const FileFormat &format, ModuleOp module) {
  auto keys = module->getAttrOfType<DictionaryAttr>(net::kConfigAttr);
  if (format.movesChannels || !keys ||
      keys.get("channels_last") != BoolAttr::get(module.getContext(), true))
    return Error::success();
  return makeError("a {0} file keeps the layout of its inputs and outputs; "
                   "drop 'channels_last', or write a .tflite file",
                   format.extensions.split(' ').first);
}

Error quantopt::checkCanHold(const FileFormat &format, OpPassManager &passes) {
  if (format.isMlir())
    return Error::success();
  using Stage = QuantizeState::Stage;
  TypeID toTosa = createConvertNetToTosaPass()->getTypeID();
  TypeID fromTosa = createConvertTosaToNetPass()->getTypeID();
  bool isUnfinished = false;
  Pass *lowering = nullptr;
  for (Pass &pass : passes.getPasses()) {
    std::optional<Stage> stage = findStageAfter(pass);
    if (stage == Stage::Integer || pass.getTypeID() == toTosa)
      lowering = &pass;
    else if (pass.getTypeID() == fromTosa)
      lowering = nullptr;
    else if (stage)
      isUnfinished = stage == Stage::Calibrated;
  }
  if (isUnfinished)
    return refuseUnquantized();
  if (format.form == Form::Quantized && lowering)
    return makeError("{0} cannot express the {1} form; export before --{2}, "
                     "or write a .tosa or .mlir file",
                     format.name,
                     lowering->getTypeID() == toTosa ? "TOSA" : "integer",
                     lowering->getArgument());
  return Error::success();
}

Error quantopt::addPassesBeforeWriting(const FileFormat &format,
                                       ModuleOp module, OpPassManager &passes) {
  if (!format.isMlir()) {
    QO_TRY(checkCanDeploy(module));
    QO_TRY(checkKeepsLayout(format, module));
  }
  return format.addPasses ? format.addPasses(format, module, passes)
                          : Error::success();
}

Error quantopt::writeCopy(const FileFormat &format, ModuleOp module,
                          raw_ostream &os, CompanionWriter writeCompanion) {
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  QO_TRY(addPassesBeforeWriting(format, module, passes));
  if (passes.empty())
    return format.write(module, os, writeCompanion);
  // The copy shares the weights.
  OwningOpRef<ModuleOp> copy = module.clone();
  QO_TRY(net::captureErrors(module.getContext(),
                            [&] { return passes.run(*copy); }));
  return format.write(*copy, os, writeCompanion);
}
