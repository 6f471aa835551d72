//===- TargetUpgrade.cpp - Target files of versions 1 and 2 ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Targets/TargetUpgrade.h"
#include "Config/ConfigValues.h"

using namespace quantopt;

static constexpr StringRef kFences = "fences";
static constexpr StringRef kSingleNodes = "single_nodes";

bool quantopt::isRetiredKey(StringRef key) {
  return key == kFences || key == kSingleNodes;
}

static void setRuntime(Target &target, Runtime runtime, bool isWanted) {
  llvm::erase(target.runtimes, runtime);
  if (isWanted)
    target.runtimes.push_back(runtime);
}

Error quantopt::upgradeTarget(ArrayRef<Setting> settings, int64_t version,
                              Target &target) {
  constexpr int64_t kFirstWithRuntimes = 3;
  for (const Setting &setting : settings) {
    if (!isRetiredKey(setting.key))
      continue;
    std::string place = setting.origin + ": '" + setting.key + "'";
    if (version >= kFirstWithRuntimes)
      return makeError("{0} is a key of version 2; list '{1}' under 'runtimes'",
                       place, setting.key == kFences ? "openvino" : "qnn");
    bool isOn = false;
    QO_TRY(inContext(place, codec::read(codec::Flag(), setting, isOn)));
    if (setting.key == kFences) {
      setRuntime(target, Runtime::OpenVino, isOn);
      continue;
    }
    setRuntime(target, Runtime::Qnn, isOn);
    setRuntime(target, Runtime::OnnxRuntime, !isOn);
    target.quantizesConstants = isOn;
    target.fusesBatchedBias = !isOn;
  }
  if (version >= kFirstWithRuntimes)
    return Error::success();

  // A file without a version may have the keys of today, which then count.
  auto has = [&](StringRef key) {
    return llvm::any_of(
        settings, [&](const Setting &setting) { return setting.key == key; });
  };
  // This domain stood for two kernels of ONNX Runtime too.
  bool hasKernels = llvm::is_contained(target.domains, "com.microsoft");
  if (has("domains") && !has("blocks/kernels"))
    target.hasBlockKernels = hasKernels;
  if (has("domains") && !has("activations/dynamic_lstm"))
    target.hasDynamicLstm = hasKernels;
  // Each of these asked for the spelling of ONNX Runtime.
  if (!has("runtimes") &&
      (hasKernels || target.hasDynamicActivations || target.expandsWeights))
    setRuntime(target, Runtime::OnnxRuntime, true);
  return Error::success();
}
