//===- Recycler.h - Reuses the memory of large tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_RECYCLER_H
#define QUANTOPT_SUPPORT_RECYCLER_H

#include <memory>

namespace quantopt {

/// While this object lives, the large tensors that its thread allocates reuse
/// the memory of freed ones. The heap would give each of them fresh pages, and
/// clearing those takes longer than most arithmetic on them. Idle memory is
/// freed before new memory is taken, so the tensors' peak does not grow.
class Recycler {
public:
  Recycler();
  Recycler(const Recycler &) = delete;
  ~Recycler();

  /// Returns `size` aligned bytes, or null if there is no memory.
  static std::shared_ptr<void> allocate(size_t size);

private:
  struct Pool;
  static thread_local std::shared_ptr<Pool> current;
  std::shared_ptr<Pool> outer;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_RECYCLER_H
