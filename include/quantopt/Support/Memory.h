//===- Memory.h - Hands memory back to the system ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_MEMORY_H
#define QUANTOPT_SUPPORT_MEMORY_H

#include "llvm/ADT/ArrayRef.h"

namespace quantopt {

/// Hints that a large array will not be read soon. If a file backs it, it then
/// takes no memory until it is. Its content stays.
void markCold(llvm::ArrayRef<char> bytes);

/// Returns what has been freed, but is still held for the threads that used it.
void trimHeap();

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_MEMORY_H
