//===- TargetUpgrade.cpp - Target files of earlier releases ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Targets/TargetUpgrade.h"
#include "Config/ConfigValues.h"
#include "Targets/WorkKinds.h"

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

static bool hasKey(ArrayRef<Setting> settings, const llvm::Twine &key) {
  return llvm::any_of(settings, [text = key.str()](const Setting &setting) {
    return setting.key == text;
  });
}

/// Gives each kind of work that was split from a broader kind the price of the
/// broader kind, if the file prices only that.
static void priceSplitWork(ArrayRef<Setting> settings, Target &target) {
  for (auto &[cpu, costs] : target.costs)
    for (auto [part, whole] : kSplitWork) {
      StringRef partName = kWorkNames[static_cast<size_t>(part)];
      StringRef wholeName = kWorkNames[static_cast<size_t>(whole)];
      if (hasKey(settings, "costs/" + cpu + "/" + wholeName) &&
          !hasKey(settings, "costs/" + cpu + "/" + partName))
        costs.prices[partName.str()] = costs.prices[wholeName.str()];
    }
}

Error quantopt::upgradeTarget(ArrayRef<Setting> settings, int64_t version,
                              Target &target) {
  constexpr int64_t kFirstWithRuntimes = 3;
  priceSplitWork(settings, target);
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

  // A file without a version may have the keys of version 3, which then win.
  auto has = [&](StringRef key) { return hasKey(settings, key); };
  // In earlier versions, this domain also implied ONNX Runtime's kernels for
  // blocks and for dynamic LSTMs.
  bool hasKernels = llvm::is_contained(target.domains, "com.microsoft");
  if (has("domains") && !has("blocks/kernels"))
    target.hasBlockKernels = hasKernels;
  if (has("domains") && !has("activations/dynamic_lstm"))
    target.hasDynamicLstm = hasKernels;
  // In earlier versions, each of these features implied ONNX Runtime's
  // patterns.
  if (!has("runtimes") &&
      (hasKernels || target.hasDynamicActivations || target.expandsWeights))
    setRuntime(target, Runtime::OnnxRuntime, true);
  return Error::success();
}
