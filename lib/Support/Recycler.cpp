//===- Recycler.cpp - Reuses the memory of large tensors ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Recycler.h"

#include "quantopt/Support/Memory.h"
#include "quantopt/Support/Tensor.h"

#include <cstdlib>
#include <map>
#include <mutex>

using namespace quantopt;

/// The heap of glibc reuses smaller blocks itself.
static constexpr size_t kLeastRecycled = 32 << 20;

/// Unlike `new`, this never calls a handler that ends the process.
static std::shared_ptr<void> allocateFresh(size_t size) {
  void *memory = nullptr;
  if (posix_memalign(&memory, Tensor::kAlignment, std::max<size_t>(size, 1)))
    return nullptr;
  markDense({static_cast<char *>(memory), size});
  return {memory, std::free};
}

struct Recycler::Pool {
  /// Returns an idle block of `size`. If there is none, it frees as many bytes.
  std::shared_ptr<void> take(size_t size) {
    std::scoped_lock lock(mutex);
    if (auto node = idle.extract(size))
      return std::move(node.mapped());
    for (size_t freed = 0; freed < size && !idle.empty();)
      freed += idle.extract(idle.begin()).key();
    return nullptr;
  }

  std::mutex mutex;
  std::multimap<size_t, std::shared_ptr<void>> idle;
};

thread_local std::shared_ptr<Recycler::Pool> Recycler::current;

Recycler::Recycler() : outer(current) {
  if (!current)
    current = std::make_shared<Pool>();
}

Recycler::~Recycler() { current = std::move(outer); }

std::shared_ptr<void> Recycler::allocate(size_t size) {
  if (size < kLeastRecycled || !current)
    return allocateFresh(size);
  std::shared_ptr<void> block = current->take(size);
  if (!block)
    block = allocateFresh(size);
  if (!block)
    return nullptr;
  return {block.get(), [=, home = std::weak_ptr(current)](void *) {
            if (std::shared_ptr<Pool> pool = home.lock()) {
              std::scoped_lock lock(pool->mutex);
              pool->idle.emplace(size, block);
            }
          }};
}
