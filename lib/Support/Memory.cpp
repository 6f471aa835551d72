//===- Memory.cpp - Hands memory back to the system -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/Memory.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/Process.h"

#include <sys/mman.h>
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

void quantopt::trimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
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
