//===- Parallel.h - Running work on several threads -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_PARALLEL_H
#define QUANTOPT_SUPPORT_PARALLEL_H

#include "quantopt/Support/Job.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <functional>

namespace quantopt {

/// Returns how many threads to use for `numItems` items. A `requested` of 0
/// means every core that the process may use.
unsigned getNumWorkers(unsigned requested, size_t numItems);

/// The part of an item's work that may run in parallel with other items.
using WorkItem = std::function<Error(unsigned worker)>;

/// Calls `claim` for each index in increasing order, on one thread at a time,
/// and runs the items that it returns in parallel. Stops at a failure, and
/// returns the error of the lowest index, whatever the number of threads. A
/// null item ends the work early.
Error runInParallel(size_t numItems, unsigned numWorkers,
                    llvm::function_ref<WorkItem(size_t index)> claim);

/// Calls `visit` with each index below `count`. `threads` is as for
/// `getNumWorkers`.
void forEachInParallel(
    size_t count, unsigned threads,
    llvm::function_ref<void(size_t index, unsigned worker)> visit);

/// Lets `shareRange` on the calling thread use `threads` threads, until this
/// object is destroyed. Otherwise `shareRange` uses the calling thread alone.
class ThreadShare {
public:
  explicit ThreadShare(unsigned threads);
  ThreadShare(const ThreadShare &) = delete;
  ~ThreadShare();

private:
  JobScope scope;
  unsigned outer;
};

/// Calls `work` on ranges that together cover the indices below `count`. An
/// index takes about as long as `cost` elements take to copy. The ranges depend
/// on the threads, so the result must not depend on the ranges.
void shareRange(int64_t count, int64_t cost,
                llvm::function_ref<void(int64_t first, int64_t end)> work);
/// Works like `shareRange`, but returns the first failing range's error.
Error tryShareRange(int64_t count, int64_t cost,
                    llvm::function_ref<Error(int64_t first, int64_t end)> work);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_PARALLEL_H
