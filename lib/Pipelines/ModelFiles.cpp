//===- ModelFiles.cpp - Models by file extension --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Pipelines/ModelFiles.h"
#include "FileFormats.h"
#include "ModelFolders.h"
#include "ModelOutput.h"

using namespace mlir;
using namespace quantopt;

Expected<OwningOpRef<ModuleOp>>
quantopt::loadModel(StringRef source, MLIRContext &context,
                    const ImportOptions &options) {
  QO_ASSIGN(std::string path, findModelFile(source));
  QO_ASSIGN(ModelFile file, readModelFile(path));
  return file.format->read(std::move(file.buffer), path, context, options);
}

static Error writeModel(ModuleOp module, const FileFormat &format,
                        ModelOutput &output) {
  return output.write([&](raw_ostream &os, CompanionWriter writeCompanion) {
    return writeCopy(format, module, os, writeCompanion);
  });
}

Error quantopt::saveModel(ModuleOp module, StringRef path, StringRef source) {
  ModelOutput output(source, path, "saving");
  QO_TRY(output.open());
  QO_ASSIGN(const FileFormat *format, getFileFormat(output.getPath()));
  QO_TRY(writeModel(module, *format, output));
  if (std::string omitted = output.describeOmitted(); !omitted.empty())
    emitRemark(module.getLoc(), omitted);
  return Error::success();
}

Error quantopt::saveOnnx(ModuleOp module, StringRef path) {
  ModelOutput output("", path, "saving");
  QO_TRY(output.open());
  return writeModel(module, getOnnxFormat(), output);
}
