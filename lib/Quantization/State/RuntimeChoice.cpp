//===- RuntimeChoice.cpp - The real runtime that a job uses ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Quantization/RuntimeChoice.h"
#include "quantopt/Quantization/Host.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include <string>

using namespace mlir;
using namespace quantopt;

static constexpr StringRef kKey = "check.runtime";
/// This environment variable decides what `auto` means, for all the jobs of a
/// machine or a test suite.
static constexpr StringRef kVariable = "QUANT_OPT_CHECK_RUNTIME";

namespace {
struct Request {
  bool isOn = false;
  bool isDemand = false;
  std::string library;
  /// Messages name this key or variable as the source of the request.
  std::string origin;
};
} // namespace

static Expected<Request> readRequest(const QuantConfig &config,
                                     const Host::Deployment &deployment) {
  std::string value = config.checkRuntime;
  if (config.check == QuantConfig::Check::Off || value == "false")
    return Request();
  std::string origin = config.locate(kKey) + ": '" + kKey.str() + "'";
  // A module may come from a stranger, and must not choose the code that runs.
  if (isLibraryPath(value) && config.isExplicit(kKey))
    return Request{true, true, value, origin};
  if (value == "auto" && !deployment.isExpected)
    return Request();

  std::string usual = llvm::sys::Process::GetEnv(kVariable).value_or("");
  if (llvm::sys::path::is_absolute(usual))
    return Request{true, true, usual, kVariable.str()};
  if (!llvm::is_contained({"", "auto", "true", "false"}, StringRef(usual)))
    return makeError("{0} must be auto, true, false or the absolute path of "
                     "libonnxruntime.so, not '{1}'",
                     kVariable, usual);
  if (value != "auto")
    return Request{true, true, "", origin};
  return Request{usual != "false", usual == "true", "", kVariable.str()};
}

Expected<std::optional<ChosenRuntime>>
quantopt::chooseRuntime(const QuantConfig &config, const Target &target,
                        MLIRContext &context) {
  const Host::Deployment &deployment = Host::get(context).deployment;
  QO_ASSIGN(Request request, readRequest(config, deployment));
  if (!request.isOn)
    return std::nullopt;
  if (target.hasOnlyFormats()) {
    if (!config.isExplicit(kKey) || !request.isDemand)
      return std::nullopt;
    return makeError(
        "{0}: the check cannot run the files of target '{1}'; remove the key",
        request.origin, target.name);
  }
  auto find = [&](Runtime runtime) -> Expected<InstalledRuntime> {
    if (!deployment.findRuntime || !deployment.withFile)
      return makeError("this program offers no runtime");
    return deployment.findRuntime(kRuntimeNames[static_cast<size_t>(runtime)],
                                  request.library);
  };
  // Only LiteRT reads `.tflite` files, so it also stands in for LiteRT Micro.
  if (bool isTargets = llvm::is_contained(target.runtimes, Runtime::LiteRt);
      isTargets || llvm::is_contained(target.runtimes, Runtime::LiteRtMicro)) {
    Expected<InstalledRuntime> found = find(Runtime::LiteRt);
    if (found)
      return ChosenRuntime{std::move(*found), isTargets, request.isDemand};
    std::string reason = toString(found.takeError());
    if (!request.isDemand || !config.isExplicit(kKey))
      return std::nullopt;
    return makeError("{0}: {1}; install the wheel of quant-opt with its extra "
                     "[litert], or set 'check.runtime=false'",
                     request.origin, reason);
  }
  // A target that has only integers is a chip, so any runtime is only a
  // stand-in for it.
  if (!target.isIntegerOnly)
    for (Runtime own : target.runtimes)
      if (auto found = llvm::expectedToOptional(find(own)))
        return ChosenRuntime{std::move(*found), true, request.isDemand};
  Expected<InstalledRuntime> standIn = find(Runtime::OnnxRuntime);
  if (standIn)
    return ChosenRuntime{std::move(*standIn), false, request.isDemand};
  std::string reason = toString(standIn.takeError());
  if (!request.isDemand)
    return std::nullopt;
  bool isIgnored =
      isLibraryPath(config.checkRuntime) && !config.isExplicit(kKey);
  return makeError("{0}: {1}{2}; run 'pip install onnxruntime', give the path "
                   "of its libonnxruntime.so, or set 'check.runtime=false'",
                   request.origin, reason,
                   isIgnored ? ", and a path that a module records is not used"
                             : "");
}

Error quantopt::checkRuntimeIsFound(const QuantConfig &config,
                                    MLIRContext &context) {
  QO_ASSIGN(Request request,
            readRequest(config, Host::get(context).deployment));
  // A target that does not load here is for `--configure` to judge.
  std::optional<Target> target =
      request.isDemand ? llvm::expectedToOptional(Target::load(config.target))
                       : std::nullopt;
  return target ? chooseRuntime(config, *target, context).takeError()
                : Error::success();
}
