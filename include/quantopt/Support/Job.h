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

/// It holds for the work of one thread, and of the threads that this starts.
struct Job {
  /// Any thread may set it. The work then fails at the next sample or node.
  std::atomic<bool> isCancelled = false;

  Limits limits;

  /// If set, it is told as each pass ends how many decisions of each kind that
  /// has made.
  std::function<void(StringRef pass, ArrayRef<std::pair<StringRef, size_t>>)>
      takeCounts;
  /// If set, no output may replace a file that the work uses otherwise.
  std::shared_ptr<FileLedger> files;
  /// Whether weights stay mapped from their files. That saves memory, but is
  /// safe only in a process that ends with the work, since the files may
  /// change.
  bool mapsWeights = false;
  /// Without it, text and sound are refused as samples.
  const MediaReader *media = nullptr;
  /// Finds the runtimes that only Python can load. It may be null.
  Expected<InstalledRuntime> (*findPackage)(StringRef runtime) = nullptr;
};

/// Makes `job` that of the calling thread, while this lives. The outermost
/// scope owns the threads that help, so that none is left to hang a fork.
class JobScope {
public:
  explicit JobScope(const Job &job);
  /// For a thread that helps in the scope `other`.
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

/// The defaults, outside of any scope.
const Job &getCurrentJob();

Error checkNotCancelled();

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_JOB_H
