//===- Plan.cpp - A network prepared for input shapes ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Interpreter/Plan.h"

#include "llvm/Support/MathExtras.h"

#include <map>

using namespace quantopt;

namespace {

/// Buffers that are lent out again and again, and grow to their largest use.
class BufferPool {
public:
  size_t acquire(size_t size) {
    if (idle.empty()) {
      sizes.push_back(size);
      return sizes.size() - 1;
    }
    // This picks the smallest buffer that fits, or else the largest.
    auto best = idle.lower_bound(size);
    if (best == idle.end())
      --best;
    size_t buffer = best->second;
    idle.erase(best);
    sizes[buffer] = std::max(sizes[buffer], size);
    return buffer;
  }

  void release(size_t buffer) {
    // The buffer goes before others of its size, as it is likeliest to be
    // cached.
    idle.emplace_hint(idle.lower_bound(sizes[buffer]), sizes[buffer], buffer);
  }

  /// Returns the start of each buffer, and then the total size.
  std::vector<size_t> getOffsets() const {
    std::vector<size_t> offsets{0};
    for (size_t size : sizes)
      offsets.push_back(offsets.back() +
                        llvm::alignTo(size, Tensor::kAlignment));
    return offsets;
  }

private:
  std::vector<size_t> sizes;
  std::multimap<size_t, size_t> idle;
};

} // namespace

void Plan::assignStorage() {
  std::vector<size_t> usesLeft(slots.size());
  auto getRoot = [&](Slot slot) { return slots[slot.index].root.index; };
  for (const Step &step : steps)
    for (Slot slot : step.uses)
      ++usesLeft[getRoot(slot)];
  for (Slot slot : outputs)
    ++usesLeft[getRoot(slot)];
  for (auto [constant, uses] : llvm::zip_equal(constants, usesLeft))
    if (uses == 0)
      constant = Tensor();

  BufferPool pool;
  std::vector<std::optional<size_t>> bufferOf(slots.size());
  for (Step &step : steps) {
    for (unsigned root : llvm::map_range(step.uses, getRoot))
      if (slots[root].storage == Storage::Arena && !bufferOf[root])
        bufferOf[root] = pool.acquire(slots[root].desc.getByteSize());
    for (unsigned root : llvm::map_range(step.uses, getRoot)) {
      if (--usesLeft[root] != 0)
        continue;
      if (std::optional<size_t> buffer = bufferOf[root])
        pool.release(*buffer);
      else if (slots[root].storage == Storage::Dynamic)
        step.releases.push_back({root});
    }
  }

  std::vector<size_t> offsets = pool.getOffsets();
  for (auto [slot, buffer] : llvm::zip_equal(slots, bufferOf))
    if (buffer)
      slot.offset = offsets[*buffer];
  arenaSize = offsets.back();
}
