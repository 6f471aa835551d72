//===- ConfigFiles.cpp - The files that keys name -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/Config.h"
#include "quantopt/Quantization/Target.h"
#include "quantopt/Support/FileLedger.h"
#include "quantopt/Support/Files.h"
#include "quantopt/Support/InstalledRuntime.h"
#include "quantopt/Support/Json.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"
#include <filesystem>

using namespace quantopt;

bool QuantConfig::wantsNoise() const {
  return data == kRandomData && !llvm::sys::fs::exists(data);
}

SmallVector<KeyFile> quantopt::listFiles(QuantConfig &config) {
  SmallVector<KeyFile> files;
  if (Target::isFile(config.target))
    files.push_back({"target", "the target", &config.target});
  if (!config.wantsNoise())
    files.push_back({"data", "the samples", &config.data});
  files.push_back({"goal.labels", "the labels", &config.goal.labels});
  files.push_back({"state.encoder", "the model", &config.state.encoder});
  if (isLibraryPath(config.checkRuntime))
    files.push_back({"check.runtime", "the runtime", &config.checkRuntime});
  for (std::string &path : config.loadPaths)
    files.push_back({"statistics.load_path", "the statistics", &path});
  files.push_back(
      {"statistics.save_path", "the statistics", &config.savePath, true});
  files.push_back(
      {"goal.save_path", "the configuration", &config.goal.savePath, true});
  llvm::erase_if(files, [](const KeyFile &file) { return file.path->empty(); });
  return files;
}

Error quantopt::claimFiles(QuantConfig config, ArrayRef<Setting> options) {
  for (const Setting &option : options)
    if (option.key == "config" && !option.values.front().starts_with("{"))
      QO_TRY(claimFile(option.values.front(), "the configuration"));
  for (const Setting &option : options)
    if (option.key == "dump_config" && option.values.front() != "true")
      QO_TRY(claimOutput(option.values.front(), "the configuration",
                         "'dump_config'"));
  for (const KeyFile &file : listFiles(config)) {
    std::string key = "'" + file.key.str() + "'";
    // A file that an earlier command has recorded may be gone and not be
    // needed, so it is not checked.
    if (!config.isExplicit(file.key))
      QO_TRY(claimFile(*file.path, file.kind, file.isOutput ? key : ""));
    else
      QO_TRY((file.isOutput ? claimOutput : claimInput)(*file.path, file.kind,
                                                        key));
  }
  return Error::success();
}

Error quantopt::writeConfig(QuantConfig config, StringRef path) {
  bool isStream = isSpecialFile(path);
  std::filesystem::path here = findPlace(".");
  std::filesystem::path folder = findPlace(joinBeside(path, "."));
  for (const KeyFile &file : listFiles(config))
    if (!isStream && folder != here && llvm::sys::path::is_relative(*file.path))
      *file.path = (here / *file.path).lexically_relative(folder);
  return writeText(path,
                   formatJson(config.toJson(/*withSampleKeys=*/true)) + "\n");
}
