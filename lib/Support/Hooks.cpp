//===- Hooks.cpp - Callbacks on a network's tensors -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Hooks.h"

#include "quantopt/Support/Names.h"

using namespace quantopt;

void HookHandle::remove() {
  if (std::shared_ptr<Hook> alive = hook.lock())
    *alive = nullptr;
}

bool HookHandle::isActive() const {
  std::shared_ptr<Hook> alive = hook.lock();
  return alive && *alive;
}

Expected<HookHandle> HookRegistry::add(StringRef name, Hook hook) {
  auto found = hooks.find(name);
  if (found == hooks.end())
    return makeError("no tensor is named '{0}'{1}", name,
                     suggestNearest(name, llvm::to_vector(hooks.keys())));
  llvm::erase_if(found->second, [](const auto &old) { return !*old; });
  return HookHandle(
      found->second.emplace_back(std::make_shared<Hook>(std::move(hook))));
}

void HookRegistry::call(StringRef name, const Tensor &tensor,
                        const RunInfo &info) const {
  auto found = hooks.find(name);
  if (found == hooks.end())
    return;
  for (const std::shared_ptr<Hook> &hook : found->second)
    if (*hook)
      (*hook)(tensor, info);
}
