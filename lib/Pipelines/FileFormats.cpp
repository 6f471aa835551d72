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
