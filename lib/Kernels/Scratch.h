//===- Scratch.h - Working memory for the parts of a kernel -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_KERNELS_SCRATCH_H
#define QUANTOPT_LIB_KERNELS_SCRATCH_H

#include "quantopt/Support/Parallel.h"
#include "quantopt/Support/Tensor.h"

namespace quantopt {

/// This many multiply-adds take as long as copying one element, which is the
/// unit of cost in `shareRange`.
inline constexpr int64_t kProductsPerCopy = 16;

/// The working memory for a range of `shareRange`. The first range uses the
/// caller's buffer, if there is one, and each other range allocates its own.
template <typename T>
class Scratch {
public:
  Scratch(T *brought, size_t count, int64_t first) : data(brought) {
    if (brought && first == 0)
      return;
    own = Tensor({getElementTypeOf<T>(), {static_cast<int64_t>(count)}});
    data = own.getData<T>();
  }

  T *get() const { return data; }

private:
  T *data;
  Tensor own;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_KERNELS_SCRATCH_H
