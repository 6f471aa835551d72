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
                        StringRef path, ModelOutput &output) {
  return output.write(path, [&](raw_ostream &os, CompanionWriter companion) {
    return writeCopy(format, module, os, companion);
  });
}

Error quantopt::saveModels(ArrayRef<ModuleOp> modules, StringRef path,
                           StringRef source) {
  ModelOutput output(source, path, "saving");
  QO_TRY(output.open());
  if (output.getPaths().size() != modules.size())
    return makeError("'{0}' has places for {1}, but there are {2} models; "
                     "save to a folder, and leave '{3}' as it was",
                     path, output.getPaths().size(), modules.size(), source);
  for (auto [module, file] : llvm::zip_equal(modules, output.getPaths())) {
    QO_ASSIGN(const FileFormat *format, getFileFormat(file));
    QO_TRY(writeModel(module, *format, file, output));
  }
  QO_TRY(output.commit());
  if (std::string omitted = output.describeOmitted(); !omitted.empty())
    emitRemark(modules.front()->getLoc(), omitted);
  return Error::success();
}

Error quantopt::saveModel(ModuleOp module, StringRef path, StringRef source) {
  return saveModels(module, path, source);
}

Error quantopt::saveOnnx(ModuleOp module, StringRef path) {
  ModelOutput output("", path, "saving");
  QO_TRY(output.open());
  QO_TRY(writeModel(module, getOnnxFormat(), path, output));
  return output.commit();
}
