//===- Memory.cpp - Hands memory back to the system -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Memory.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/Process.h"

#include <mutex>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

/// A hint on a smaller array is not worth a system call.
static constexpr size_t kLeastSize = 1 << 20;

/// Gives `advice` on the whole pages, of `pageSize`, that lie within `bytes`.
[[maybe_unused]] static void
advise(llvm::ArrayRef<char> bytes, int advice,
       size_t pageSize = llvm::sys::Process::getPageSizeEstimate()) {
#if __has_include(<sys/mman.h>)
  if (bytes.size() < std::max(kLeastSize, 2 * pageSize))
    return;
  bytes = bytes.drop_front(
      llvm::offsetToAlignedAddr(bytes.data(), llvm::Align(pageSize)));
  madvise(const_cast<char *>(bytes.data()),
          llvm::alignDown(bytes.size(), pageSize), advice);
#endif
}

void quantopt::markCold(llvm::ArrayRef<char> bytes) {
#ifdef MADV_PAGEOUT
  advise(bytes, MADV_PAGEOUT);
#endif
}

namespace {
struct Mappings {
  static Mappings &get() {
    static Mappings mappings;
    return mappings;
  }

  std::mutex mutex;
  std::vector<std::pair<std::weak_ptr<const void>, llvm::ArrayRef<char>>> all;
};
} // namespace

void quantopt::noteMapping(std::weak_ptr<const void> owner,
                           llvm::ArrayRef<char> bytes) {
  Mappings &mappings = Mappings::get();
  std::scoped_lock lock(mappings.mutex);
  if (bytes.size() >= kLeastSize)
    mappings.all.emplace_back(std::move(owner), bytes);
}

void quantopt::dropMappedPages() {
#ifdef MADV_DONTNEED
  constexpr size_t kLarge = 1 << 30;
  Mappings &mappings = Mappings::get();
  std::scoped_lock lock(mappings.mutex);
  std::erase_if(mappings.all,
                [](const auto &each) { return each.first.expired(); });
  size_t total = 0;
  for (const auto &[owner, bytes] : mappings.all)
    total += bytes.size();
  if (total < kLarge)
    return;
  for (const auto &[owner, bytes] : mappings.all)
    if (std::shared_ptr<const void> held = owner.lock())
      advise(bytes, MADV_DONTNEED);
#endif
}

std::shared_ptr<void> quantopt::spillToFile(llvm::ArrayRef<char> bytes) {
  namespace fs = llvm::sys::fs;
  int descriptor = -1;
  llvm::SmallString<128> path;
  if (fs::createTemporaryFile("quant-opt", "weights", descriptor, path))
    return nullptr;
  std::ignore = fs::remove(path);
  llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/true,
                            /*unbuffered=*/true);
  file.write(bytes.data(), bytes.size());
  std::error_code error = file.error();
  file.clear_error();
  if (error)
    return nullptr;
  auto region = std::make_shared<fs::mapped_file_region>(
      descriptor, fs::mapped_file_region::readonly, bytes.size(), 0, error);
  if (error)
    return nullptr;
  noteMapping(region, {region->const_data(), bytes.size()});
  return {region, const_cast<char *>(region->const_data())};
}

void quantopt::trimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void quantopt::keepFreedMemory() {
#ifdef __GLIBC__
  mallopt(M_TOP_PAD, 16 << 20);
  // Any call to `mallopt` stops glibc from adapting these two thresholds, so
  // they are set to the highest values that it would reach.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

void quantopt::markDense(llvm::ArrayRef<char> bytes) {
#ifdef MADV_HUGEPAGE
  advise(bytes, MADV_HUGEPAGE, /*pageSize=*/2 << 20);
#endif
}

llvm::Error quantopt::catchOutOfMemory(llvm::function_ref<Error()> work) {
  try {
    return work();
  } catch (const std::bad_alloc &) {
    return makeError("out of memory; use smaller inputs or fewer threads");
  }
}
