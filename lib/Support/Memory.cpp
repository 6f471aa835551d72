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
