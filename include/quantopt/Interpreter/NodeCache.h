//===- NodeCache.h - What outlasts a plan -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_INTERPRETER_NODECACHE_H
#define QUANTOPT_INTERPRETER_NODECACHE_H

#include "quantopt/Support/Error.h"
#include "llvm/ADT/DenseMap.h"

#include <any>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

namespace mlir {
class Operation;
} // namespace mlir

namespace quantopt {

/// Holds what evaluators keep for a node across plans, such as packed weights.
class NodeCache {
public:
  /// Returns an entry of `node` that `fits`, or else adds what `create` makes.
  template <typename T, typename Fits, typename Create>
  Expected<T> getOrCreate(mlir::Operation *node, Fits fits, Create create) {
    std::scoped_lock lock(mutex);
    for (const std::any &entry : entries[node])
      if (const T *value = std::any_cast<T>(&entry); value && fits(*value))
        return *value;
    Expected<T> value = create();
    if (value)
      entries[node].emplace_back(*value);
    return value;
  }

  /// Whether `node` may keep a second copy of its weights. Requests are granted
  /// in order, up to a total that keeps a large model from doubling in memory.
  bool mayRepack(mlir::Operation *node, size_t bytes);

  /// Forbids second copies, which do not pay for weights that run only once.
  void forbidRepacking() { repackBudget = 0; }

  /// Says which wide layers may multiply as `RoundedLinear` does.
  enum class Rounding : uint8_t {
    None,
    /// The error of weights of 8 bits is over 20 dB larger than this one.
    EncodedWeights,
    /// This is accurate enough for statistics.
    All
  };
  /// This must be called before any plan is built.
  void allowRounding(Rounding allowed) { rounding = allowed; }
  Rounding getRounding() const { return rounding; }

  /// Leaves the filling of an entry to the threads that are about to run, which
  /// would otherwise all wait for the thread that plans.
  void defer(std::function<Error()> fill);

  /// Runs deferred work, and returns once all threads have finished theirs.
  Error finishDeferred();
  Error finishDeferred(unsigned threads);

private:
  std::mutex mutex;
  llvm::DenseMap<mlir::Operation *, bool> repacks;
  size_t repacked = 0, repackBudget = 512 << 20;
  Rounding rounding = Rounding::None;
  llvm::DenseMap<mlir::Operation *, std::vector<std::any>> entries;

  std::mutex deferredMutex;
  std::condition_variable filled;
  std::deque<std::function<Error()>> deferred;
  size_t numFilling = 0;
  std::string failure;
};

} // namespace quantopt

#endif // QUANTOPT_INTERPRETER_NODECACHE_H
