//===- Parallel.cpp - Running work on several threads ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Parallel.h"

#include "ThreadPool.h"
#include "quantopt/Support/Cgroup.h"
#include "quantopt/Support/Memory.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/Threading.h"
#include <mutex>

using namespace quantopt;

static thread_local unsigned numSharing = 1;

ThreadShare::ThreadShare(unsigned threads)
    : scope(getCurrentJob()), outer(std::exchange(numSharing, threads)) {}

ThreadShare::~ThreadShare() { numSharing = outer; }

unsigned quantopt::getNumWorkers(unsigned requested, size_t numItems) {
  constexpr size_t kMaxWorkers = 1024;
  if (requested == 0)
    requested =
        std::min<int64_t>(llvm::hardware_concurrency().compute_thread_count(),
                          CgroupLimits::get().cores);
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
  JobScope caller(getCurrentJob());
  // A lone worker lets its items use the caller's share of the threads.
  unsigned threadsEach = numWorkers > 1 ? 1 : numSharing;
  auto work = [&](unsigned worker) {
    JobScope scope(&caller);
    llvm::SaveAndRestore share(numSharing, threadsEach);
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
  caller.getThreads().run(numWorkers, work);
  if (firstFailed == numItems)
    return Error::success();
  return llvm::createStringError(message);
}

void quantopt::forEachInParallel(
    size_t count, unsigned threads,
    llvm::function_ref<void(size_t, unsigned)> visit) {
  // Only an allocation can fail, so the caller gets that exception again.
  if (errorToBool(runInParallel(count, getNumWorkers(threads, count),
                                [&](size_t index) {
                                  return [=](unsigned worker) {
                                    visit(index, worker);
                                    return Error::success();
                                  };
                                })))
    throw std::bad_alloc();
}

Error quantopt::tryShareRange(
    int64_t count, int64_t cost,
    llvm::function_ref<Error(int64_t, int64_t)> work) {
  // This much takes about 20 microseconds. Less is not worth another thread.
  constexpr int64_t kLeastCost = 1 << 15;
  int64_t least = kLeastCost / std::clamp<int64_t>(cost, 1, kLeastCost);
  int64_t parts = std::min<int64_t>(numSharing, count / least);
  if (parts <= 1)
    return work(0, count);
  return runInParallel(parts, parts, [&](int64_t part) {
    return [=](unsigned) {
      return work(count * part / parts, count * (part + 1) / parts);
    };
  });
}

void quantopt::shareRange(int64_t count, int64_t cost,
                          llvm::function_ref<void(int64_t, int64_t)> work) {
  if (errorToBool(tryShareRange(count, cost, [&](int64_t first, int64_t end) {
        work(first, end);
        return Error::success();
      })))
    throw std::bad_alloc();
}
