//===- Job.h - What a caller allows its work --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_JOB_H
#define QUANTOPT_SUPPORT_JOB_H

#include "quantopt/Support/Error.h"
#include "quantopt/Support/Limits.h"

#include <atomic>
#include <functional>
#include <memory>

namespace quantopt {

class FileLedger;
struct InstalledRuntime;
class MediaReader;
class ThreadPool;

/// The limits and services that apply to one thread's work, and to the threads
/// that help with it.
struct Job {
  /// Any thread may set this flag, and the work fails at the next sample or
  /// node.
  std::atomic<bool> isCancelled = false;

  Limits limits;

  /// If set, this is called after each pass with the number of decisions of
  /// each kind that the pass has made.
  std::function<void(StringRef pass, ArrayRef<std::pair<StringRef, size_t>>)>
      takeCounts;
  /// If set, this ledger keeps outputs from replacing files with other uses.
  std::shared_ptr<FileLedger> files;
  /// Whether weights stay mapped from their files. That saves memory, but is
  /// safe only in a process that ends with the work, since the files may
  /// change.
  bool mapsWeights = false;
  /// Reads text and sound. If it is null, such samples are refused.
  const MediaReader *media = nullptr;
  /// Finds the runtimes that only Python can load. It may be null.
  Expected<InstalledRuntime> (*findPackage)(StringRef runtime) = nullptr;
};

/// Makes `job` the calling thread's job until the scope ends. The outermost
/// scope owns the helper threads, so that none is left to hang a fork.
class JobScope {
public:
  explicit JobScope(const Job &job);
  /// Lets a helper thread join the scope `other`.
  explicit JobScope(const JobScope *other);
  JobScope(const JobScope &) = delete;
  ~JobScope();

  ThreadPool &getThreads() const { return *threads; }

private:
  friend const Job &getCurrentJob();

  const Job &job;
  const JobScope *outer;
  std::shared_ptr<ThreadPool> threads;
};

/// Returns the calling thread's job, or a default job outside any scope.
const Job &getCurrentJob();

Error checkNotCancelled();

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_JOB_H
