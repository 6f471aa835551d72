//===- NodeCache.cpp - What outlasts a plan -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/NodeCache.h"

#include "quantopt/Support/Memory.h"
#include "quantopt/Support/Parallel.h"

using namespace quantopt;

bool NodeCache::mayRepack(mlir::Operation *node, size_t bytes) {
  std::scoped_lock lock(mutex);
  auto [answer, isNew] =
      repacks.try_emplace(node, repacked + bytes <= repackBudget);
  repacked += isNew && answer->second ? bytes : 0;
  return answer->second;
}

void NodeCache::defer(std::function<Error()> fill) {
  std::scoped_lock lock(deferredMutex);
  deferred.push_back(std::move(fill));
}

Error NodeCache::finishDeferred() {
  std::unique_lock lock(deferredMutex);
  while (!deferred.empty()) {
    std::function<Error()> fill = std::move(deferred.front());
    deferred.pop_front();
    ++numFilling;
    lock.unlock();
    Error error = catchOutOfMemory(fill);
    dropMappedPages();
    lock.lock();
    if (error)
      failure = toString(std::move(error));
    --numFilling;
    filled.notify_all();
  }
  filled.wait(lock, [&] { return numFilling == 0; });
  return failure.empty() ? Error::success() : llvm::createStringError(failure);
}

Error NodeCache::finishDeferred(unsigned threads) {
  return runInParallel(threads, threads, [&](size_t) {
    return [&](unsigned) { return finishDeferred(); };
  });
}
