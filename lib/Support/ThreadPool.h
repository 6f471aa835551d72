//===- ThreadPool.h - The threads of a job ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_SUPPORT_THREADPOOL_H
#define QUANTOPT_LIB_SUPPORT_THREADPOOL_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace quantopt {

/// A pool whose threads help any caller. Unlike LLVM's pool, it never makes a
/// caller wait for work that has not begun, so calls can nest.
class ThreadPool {
public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool &) = delete;
  ~ThreadPool();

  /// Calls `work(0)`, and meanwhile `work(1)` up to `work(numWorkers - 1)` on
  /// other threads. Those threads may never join, so any one call must be able
  /// to do all the remaining work.
  void run(unsigned numWorkers, llvm::function_ref<void(unsigned)> work);

private:
  struct Request {
    llvm::function_ref<void(unsigned)> work;
    unsigned numWorkers;
    unsigned numJoined = 1;
    std::atomic<unsigned> numHelping = 0;
  };

  void help();
  void close(Request *request);
  void waitFor(std::unique_lock<std::mutex> &lock,
               llvm::function_ref<bool()> isReady);

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<std::thread> threads;
  /// The requests that still have room for a helper.
  std::vector<Request *> requests;
  std::atomic<bool> hasRequests = false, isEnding = false;
  /// The number of helpers that all running calls have asked for.
  size_t numWanted = 0;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_SUPPORT_THREADPOOL_H
