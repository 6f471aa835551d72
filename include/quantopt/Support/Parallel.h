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

/// The threads to use for `numItems` items when `requested` were asked for,
/// where 0 means every core that the process may use.
unsigned getNumWorkers(unsigned requested, size_t numItems);

/// What is left of an item's work once it has been claimed.
using WorkItem = std::function<Error(unsigned worker)>;

/// Calls `claim` for each index in increasing order, on one thread at a time,
/// and runs the items that it returns in parallel. Stops at a failure, and
/// returns that of the lowest index, whatever the number of threads. A null
/// item ends the work early.
Error runInParallel(size_t numItems, unsigned numWorkers,
                    llvm::function_ref<WorkItem(size_t index)> claim);

/// Calls `visit` with each index below `count`. `threads` is as for
/// `getNumWorkers`.
void forEachInParallel(
    size_t count, unsigned threads,
    llvm::function_ref<void(size_t index, unsigned worker)> visit);

/// While this lives, `shareRange` on the calling thread may use that many
/// threads. Otherwise it uses that thread alone.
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
/// The same for work that may fail. It returns the failure of the first range.
Error tryShareRange(int64_t count, int64_t cost,
                    llvm::function_ref<Error(int64_t first, int64_t end)> work);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_PARALLEL_H
