//===- RuntimeFiles.cpp - Files that only a runtime will see --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RuntimeFiles.h"
#include "FileFormats.h"
#include "MlirFiles.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Quantization/Host.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace quantopt;
namespace fs = llvm::sys::fs;

Error quantopt::writeUnfinished(const FileFormat &format, ModuleOp module,
                                raw_ostream &os,
                                CompanionWriter writeCompanion) {
  // The copy shares the weights.
  OwningOpRef<ModuleOp> copy = module.clone();
  copy->walk([](ModuleOp each) {
    if (getStage(each->getAttrDictionary()) == "calibrated")
      each->removeAttr(net::kStageAttr);
    // The callers have samples for the ports of the float model, so the ports
    // must not change.
    if (auto keys = each->getAttrOfType<DictionaryAttr>(net::kConfigAttr)) {
      NamedAttrList kept(keys);
      for (StringRef key : {"keep_signature", "channels_last"})
        kept.erase(key);
      each->setAttr(net::kConfigAttr, kept.getDictionary(each.getContext()));
    }
  });
  return writeCopy(format, *copy, os, writeCompanion);
}

Error quantopt::withRuntimeFile(ModuleOp module,
                                const InstalledRuntime &runtime,
                                function_ref<void(const RuntimeFile &)> use) {
  std::string model = "model" + runtime.extension;
  SmallString<128> folder;
  llvm::scope_exit remove([&] {
    if (!folder.empty())
      std::ignore = fs::remove_directories(folder);
  });
  auto writeCompanion = [&](StringRef suffix,
                            FileFiller fill) -> Expected<std::string> {
    SmallString<128> made;
    if (std::error_code error = fs::createUniqueDirectory("quant-opt", made))
      return makeError("cannot make a temporary folder: {0}; set TMPDIR",
                       error.message());
    folder = made;
    std::ignore = fs::setPermissions(folder, fs::owner_all);
    std::string name = model + suffix.str();
    QO_TRY(writeFile((folder + "/" + name).str(), fill));
    return name;
  };
  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  QO_TRY(writeUnfinished(*findFileFormat(model), module, os, writeCompanion));
  if (folder.empty()) {
    use({.bytes = bytes});
    return Error::success();
  }
  std::string path = (folder + "/" + model).str();
  QO_TRY(writeText(path, bytes));
  use({.path = path});
  return Error::success();
}

void quantopt::noteFloatFile(StringRef path, MLIRContext &context) {
  // A pipe can be read only once.
  if (fs::is_regular_file(path))
    Host::get(context).deployment.floatFile = path.str();
}
