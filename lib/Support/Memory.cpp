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

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

void quantopt::markCold(llvm::ArrayRef<char> bytes) {
#ifdef MADV_PAGEOUT
  constexpr size_t kLeastSize = 1 << 20;
  if (bytes.size() < kLeastSize)
    return;
  llvm::Align page(llvm::sys::Process::getPageSizeEstimate());
  bytes = bytes.drop_front(llvm::offsetToAlignedAddr(bytes.data(), page));
  madvise(const_cast<char *>(bytes.data()),
          llvm::alignDown(bytes.size(), page.value()), MADV_PAGEOUT);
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
  return error ? nullptr
               : std::shared_ptr<void>(
                     region, const_cast<char *>(region->const_data()));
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
  constexpr size_t kHugePage = 2 << 20;
  if (bytes.size() < 2 * kHugePage)
    return;
  bytes = bytes.drop_front(
      llvm::offsetToAlignedAddr(bytes.data(), llvm::Align(kHugePage)));
  madvise(const_cast<char *>(bytes.data()),
          llvm::alignDown(bytes.size(), kHugePage), MADV_HUGEPAGE);
#endif
}

llvm::Error quantopt::catchOutOfMemory(llvm::function_ref<Error()> work) {
  try {
    return work();
  } catch (const std::bad_alloc &) {
    return makeError("out of memory; use smaller inputs or fewer threads");
  }
}
