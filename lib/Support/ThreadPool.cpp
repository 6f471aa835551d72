//===- ThreadPool.cpp - The threads of a job ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ThreadPool.h"

#include "llvm/ADT/ScopeExit.h"

#include <chrono>

using namespace quantopt;

ThreadPool::~ThreadPool() {
  {
    std::scoped_lock lock(mutex);
    isEnding = true;
  }
  changed.notify_all();
  for (std::thread &thread : threads)
    thread.join();
}

/// The steps of a network follow each other sooner than a thread can wake, so
/// this polls for a moment before it sleeps.
void ThreadPool::waitFor(std::unique_lock<std::mutex> &lock,
                         llvm::function_ref<bool()> isReady) {
  using Clock = std::chrono::steady_clock;
  lock.unlock();
  for (auto end = Clock::now() + std::chrono::microseconds(300);
       !isReady() && Clock::now() < end;)
    std::this_thread::yield();
  lock.lock();
  changed.wait(lock, isReady);
}

void ThreadPool::close(Request *request) {
  std::erase(requests, request);
  hasRequests = !requests.empty();
}

void ThreadPool::help() {
  std::unique_lock lock(mutex);
  while (true) {
    waitFor(lock, [&] { return hasRequests || isEnding; });
    if (isEnding)
      return;
    Request *request = requests.front();
    unsigned worker = request->numJoined++;
    if (request->numJoined == request->numWorkers)
      close(request);
    ++request->numHelping;
    lock.unlock();
    request->work(worker);
    lock.lock();
    if (--request->numHelping == 0)
      changed.notify_all();
  }
}

void ThreadPool::run(unsigned numWorkers,
                     llvm::function_ref<void(unsigned)> work) {
  if (numWorkers <= 1)
    return work(0);
  Request request{work, numWorkers};
  {
    std::scoped_lock lock(mutex);
    requests.push_back(&request);
    hasRequests = true;
    numWanted += numWorkers - 1;
    try {
      while (threads.size() < numWanted)
        threads.emplace_back(&ThreadPool::help, this);
    } catch (const std::exception &) { // NOLINT(bugprone-empty-catch)
      // The system has no more threads to give, so fewer do the work.
    }
  }
  changed.notify_all();
  llvm::scope_exit finish([&] {
    std::unique_lock lock(mutex);
    close(&request);
    waitFor(lock, [&] { return request.numHelping == 0; });
    numWanted -= numWorkers - 1;
  });
  work(0);
}
