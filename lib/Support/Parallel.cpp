//===- Parallel.cpp - Running work on several threads ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Parallel.h"

#include "quantopt/Support/Job.h"
#include "quantopt/Support/Memory.h"
#include "llvm/Support/ThreadPool.h"
#include <mutex>

using namespace quantopt;

unsigned quantopt::getNumWorkers(unsigned requested, size_t numItems) {
  constexpr size_t kMaxWorkers = 1024;
  if (requested == 0)
    requested = llvm::hardware_concurrency().compute_thread_count();
  return std::clamp<size_t>(std::min<size_t>(requested, numItems), 1,
                            kMaxWorkers);
}

Error quantopt::runInParallel(size_t numItems, unsigned numWorkers,
                              llvm::function_ref<WorkItem(size_t)> claim) {
  std::mutex mutex;
  size_t next = 0;
  size_t firstFailed = numItems;
  std::string message;

  bool hasEnded = false;
  auto work = [&, &job = getCurrentJob()](unsigned worker) {
    JobScope scope(job);
    std::unique_lock lock(mutex);
    while (next < firstFailed && !hasEnded) {
      size_t index = next++;
      Error error = catchOutOfMemory([&]() -> Error {
        WorkItem item = claim(index);
        hasEnded = !item;
        lock.unlock();
        return item ? item(worker) : Error::success();
      });
      if (!lock)
        lock.lock();
      if (error && index < firstFailed) {
        firstFailed = index;
        message = toString(std::move(error));
      } else {
        consumeError(std::move(error));
      }
    }
  };
  {
    // A pool that outlived the call would hang the child of a fork.
    llvm::StdThreadPool helpers(llvm::hardware_concurrency(numWorkers));
    for (unsigned worker = 1; worker < numWorkers; ++worker)
      helpers.async(work, worker);
    work(0);
  }
  if (firstFailed == numItems)
    return Error::success();
  return llvm::createStringError(message);
}

void quantopt::forEachInParallel(
    size_t count, unsigned threads,
    llvm::function_ref<void(size_t, unsigned)> visit) {
  // Only an allocation can fail, and the caller is to see that as it was.
  if (errorToBool(runInParallel(count, getNumWorkers(threads, count),
                                [&](size_t index) {
                                  return [=](unsigned worker) {
                                    visit(index, worker);
                                    return Error::success();
                                  };
                                })))
    throw std::bad_alloc();
}
