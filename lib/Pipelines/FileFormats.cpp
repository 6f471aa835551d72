//===- FileFormats.cpp - The formats of model files -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FileFormats.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "quantopt/Conversion/Passes.h"
#include "quantopt/Dialect/Net/IR/Entries.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Quantization/Passes.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Limits.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace quantopt;

namespace {
struct ForeignFormat {
  StringRef extensions, name, route;
};
} // namespace

static constexpr ForeignFormat kForeignFormats[] = {
    {".tflite .litert", "TensorFlow Lite", "Vela reads .tosa too"},
    {".pb .h5 .keras", "TensorFlow", "tf2onnx converts those to ONNX"},
    {".pt .pth .pt2 .pte .ckpt .safetensors", "PyTorch",
     "torch.onnx.export and torch-mlir convert those"},
    {".ort", "ONNX Runtime's own", "its tools make those from ONNX"},
    {".vmfb", "IREE", "iree-compile makes those from TOSA"},
    {".engine .plan .trt", "TensorRT", "trtexec makes those from ONNX"},
    {".dlc", "Qualcomm's", "its tools make those from ONNX"},
    {".xml", "OpenVINO", "OpenVINO reads ONNX"},
    {".mlmodel .mlpackage", "Core ML", "ONNX Runtime can run ONNX on Core ML"},
    {".gguf .ggml", "GGUF", "llama.cpp quantizes those itself"},
    {".npy .npz", "NumPy", "those hold samples, not models"},
};

Expected<FileFormat> quantopt::getFileFormat(StringRef path) {
  for (const ForeignFormat &format : kForeignFormats)
    for (StringRef extension : llvm::split(format.extensions, ' '))
      if (hasExtension(path, extension))
        return makeError("{0}: quant-opt neither reads nor writes {1} files as "
                         "models; use .onnx, .tosa, .mlir or .mlirbc ({2})",
                         path, format.name, format.route);
  if (hasExtension(path, ".onnx"))
    return FileFormat::Onnx;
  if (hasExtension(path, ".tosa"))
    return FileFormat::Tosa;
  return hasExtension(path, ".mlirbc") ? FileFormat::Bytecode
                                       : FileFormat::Text;
}

Expected<ModelFile> quantopt::readModelFile(StringRef path) {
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

static Error refuseUnquantized() {
  return makeError("the model is calibrated but not quantized, so the file "
                   "would hold the float model; add --quantize, or write a "
                   ".mlir or .mlirbc file");
}

/// The attributes that describe each network in `module`.
static SmallVector<DictionaryAttr> listRecords(ModuleOp module) {
  SmallVector<DictionaryAttr> records;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<ModuleOp>(op)) {
      records.push_back(op->getAttrDictionary());
      return WalkResult::advance();
    }
    if (auto parked = op->getAttrOfType<DictionaryAttr>(net::kParkedAttr))
      records.push_back(parked);
    return WalkResult::skip();
  });
  return records;
}

static StringRef getStage(DictionaryAttr record) {
  auto stage = record.getAs<StringAttr>(net::kStageAttr);
  return stage ? stage.getValue() : "";
}

Error quantopt::checkCanDeploy(ModuleOp module) {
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

Error quantopt::checkCanHold(FileFormat format, OpPassManager &passes) {
  if (isMlir(format))
    return Error::success();
  bool isUnfinished = false;
  StringRef lowering;
  for (Pass &pass : passes.getPasses()) {
    StringRef name = pass.getArgument();
    if (llvm::is_contained({"fit-weights", "rewrite-quantized", "check-quantized"}, name))
      isUnfinished = false;
    else if (name == "calibrate")
      isUnfinished = true;
    else if (name == "lower-to-integer" || name == "convert-net-to-tosa")
      lowering = name;
    else if (name == "convert-tosa-to-net")
      lowering = "";
  }
  if (isUnfinished)
    return refuseUnquantized();
  if (format == FileFormat::Onnx && !lowering.empty())
    return makeError("ONNX cannot express the {0} form; export before --{1}, "
                     "or write a .tosa or .mlir file",
                     lowering == "lower-to-integer" ? "integer" : "TOSA",
                     lowering);
  return Error::success();
}

void quantopt::forgetSourcePath(ModuleOp module) {
  auto source = module->getLoc()->findInstanceOf<FileLineColLoc>();
  // The conversion to TOSA keeps the configuration, but not the stage.
  auto isQuantized = [](DictionaryAttr record) {
    return record.contains(net::kConfigAttr) &&
           llvm::is_contained({"quantized", "integer", ""}, getStage(record));
  };
  if (!source || llvm::none_of(listRecords(module), isQuantized))
    return;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](FileLineColRange loc) -> Attribute {
    if (loc.getFilename() != source.getFilename())
      return loc;
    return UnknownLoc::get(module.getContext());
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/true);
}

Error quantopt::addPassesToTosa(ModuleOp module, OpPassManager &passes) {
  QO_ASSIGN(func::FuncOp network, net::findNetwork(module));
  if (network->getParentOp()->getAttr(net::kStageAttr) ==
      StringAttr::get(module.getContext(), "quantized"))
    passes.addPass(createLowerToIntegerPass());
  if (net::usesDialect(network, net::NetDialect::getDialectNamespace()))
    passes.addPass(createConvertNetToTosaPass());
  return Error::success();
}

StringRef quantopt::explainUnparsed(StringRef contents) {
  // Bytecode ends the name of a dialect with a zero.
  auto uses = [&](StringRef dialect) {
    return llvm::any_of(ArrayRef<StringRef>{"= ", "\"", "!"},
                        [&](StringRef lead) {
                          return contents.contains(
                              (lead + dialect + ".").str());
                        }) ||
           contents.contains('\0' + dialect.str() + '\0');
  };
  for (StringRef dialect : net::kOtherNetworkDialects)
    if (uses(dialect))
      return net::explainRouteToTosa(dialect);
  if (contents.contains("= tosa."))
    return "the text of TOSA changes between versions of MLIR; if another "
           "version wrote this, write it with --mlir-print-op-generic";
  return "";
}
