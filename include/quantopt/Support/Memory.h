//===- Memory.h - Hands memory back to the system ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_MEMORY_H
#define QUANTOPT_SUPPORT_MEMORY_H

#include "quantopt/Support/Error.h"
#include "llvm/ADT/ArrayRef.h"
#include <memory>

namespace quantopt {

/// Hints that a large array will not be read soon. If a file backs the array,
/// it takes no memory until its next read. Its content does not change.
void markCold(llvm::ArrayRef<char> bytes);

/// Copies `bytes` to a temporary file and maps it read-only, so that they take
/// memory only while they are read. Returns null if there is no room.
std::shared_ptr<void> spillToFile(llvm::ArrayRef<char> bytes);

/// Tells `dropMappedPages` of `bytes`, which must be a read-only mapping of a
/// file for as long as `owner` lives.
void noteMapping(std::weak_ptr<const void> owner, llvm::ArrayRef<char> bytes);

/// If the noted mappings are large, this leaves their pages to the system's
/// cache of files until their next read. Work that goes through the weights
/// once calls it after each layer, so that only a few layers are resident.
void dropMappedPages();

/// Gives the system the freed memory that the allocator still holds.
void trimHeap();

/// Makes the heap keep some freed memory for the next sample or layer, since
/// fresh pages are slow. It affects the whole process, so only tools call it.
void keepFreedMemory();

/// Hints that all of a large, new array will be written, so that the system
/// may map it in a few large pages.
void markDense(llvm::ArrayRef<char> bytes);

/// Runs `work`, and turns `std::bad_alloc` into an error, since no exception
/// may leave a worker thread.
Error catchOutOfMemory(llvm::function_ref<Error()> work);

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_MEMORY_H
