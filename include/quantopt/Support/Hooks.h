//===- Hooks.h - Callbacks on a network's tensors -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_HOOKS_H
#define QUANTOPT_SUPPORT_HOOKS_H

#include "quantopt/Support/Tensor.h"
#include "llvm/ADT/StringMap.h"

#include <functional>

namespace quantopt {

/// Describes the run from which a hook is called.
struct RunInfo {
  /// The worker's index. Calls with the same index never overlap.
  unsigned worker = 0;
  /// The name of the sample, for messages.
  StringRef sample;
  /// How many samples run side by side, along the first axis.
  int64_t batchSize = 1;
  /// How many threads this run may use, as no other sample needs them.
  unsigned threads = 1;
};

/// Sees a tensor right after it is computed, in the layout it was computed in.
/// The memory is reused once the hook returns.
using Hook = std::function<void(const Tensor &, const RunInfo &)>;

/// Removes one hook. Dropping the handle leaves the hook in place.
class HookHandle {
public:
  HookHandle() = default;

  /// Does nothing if the hook or its registry is gone already.
  void remove();
  bool isActive() const;

private:
  friend class HookRegistry;
  explicit HookHandle(const std::shared_ptr<Hook> &hook) : hook(hook) {}

  std::weak_ptr<Hook> hook;
};

/// Hooks by tensor name. Do not add or remove any while a network runs.
class HookRegistry {
public:
  /// Makes `name` a tensor that hooks can be added to.
  void declare(StringRef name) { hooks.try_emplace(name); }

  /// Fails if no tensor has this name.
  Expected<HookHandle> add(StringRef name, Hook hook);

  void call(StringRef name, const Tensor &tensor, const RunInfo &info) const;

private:
  llvm::StringMap<SmallVector<std::shared_ptr<Hook>, 1>> hooks;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_HOOKS_H
