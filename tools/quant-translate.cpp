//===- quant-translate.cpp - Converts between ONNX and MLIR ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Pipelines/Registration.h"
#include "quantopt/Target/ONNX/ONNX.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace quantopt;

static OwningOpRef<Operation *> importFile(llvm::SourceMgr &sources,
                                           MLIRContext *context) {
  const llvm::MemoryBuffer *file =
      sources.getMemoryBuffer(sources.getMainFileID());
  StringRef path = file->getBufferIdentifier();
  Expected<OwningOpRef<ModuleOp>> module =
      importOnnx(file->getBuffer(), path, *context);
  if (module)
    return std::move(*module);
  std::ignore =
      net::report(FileLineColLoc::get(context, path, 0, 0), module.takeError());
  return nullptr;
}

static LogicalResult exportModule(ModuleOp module, raw_ostream &os) {
  return net::report(module.getLoc(), exportOnnx(module, os));
}

int main(int argc, char **argv) {
  auto addDialects = [](DialectRegistry &registry) {
    registerQuantOpt(registry);
  };
  TranslateToMLIRRegistration importer("import-onnx",
                                       "Convert ONNX to the net dialect",
                                       importFile, addDialects);
  TranslateFromMLIRRegistration exporter("export-onnx",
                                         "Convert the net dialect to ONNX",
                                         exportModule, addDialects);
  return failed(mlirTranslateMain(argc, argv, "Converts between ONNX and MLIR"))
             ? 1
             : 0;
}
