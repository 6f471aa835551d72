//===- LongRuns.h - Runs that fill vectors ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_KERNELS_LONGRUNS_H
#define QUANTOPT_LIB_KERNELS_LONGRUNS_H

#include "quantopt/Support/QuantParams.h"
#include "llvm/Support/MathExtras.h"

namespace quantopt {

/// Covers a tensor with runs, as `Granularity::forEachRun` does. A few channels
/// would make them too short for vectors, so a run may span several pixels. A
/// run's groups then index the parameters that `repeat` returns.
class LongRuns {
public:
  LongRuns(const Granularity &groups, const TensorDesc &desc)
      : groups(groups), desc(desc) {
    constexpr int64_t kMaxRepeats = 16;
    constexpr int64_t kLongEnough = 1024;
    AxisSplit split = groups.axis ? desc.splitAt(*groups.axis) : AxisSplit();
    if (groups.blockSize || split.inner != 1 || split.outer < 8 * kMaxRepeats ||
        split.extent == 0)
      return;
    repeats = std::min(kMaxRepeats,
                       llvm::divideCeilSigned(kLongEnough, split.extent));
    length = repeats * split.extent;
  }

  bool spanPixels() const { return repeats > 1; }

  template <typename T>
  std::vector<T> repeat(const std::vector<T> &parameters) const {
    std::vector<T> repeated;
    repeated.reserve(repeats * parameters.size());
    for (int64_t i = 0; i < repeats; ++i)
      llvm::append_range(repeated, parameters);
    return repeated;
  }

  template <typename Visit>
  void forEach(Visit visit) const {
    if (!spanPixels())
      return groups.forEachRun(desc, visit);
    for (int64_t at = 0, end = desc.getNumElements(); at < end; at += length)
      visit(Granularity::Run{at, std::min(length, end - at), 0, 1});
  }

private:
  Granularity groups;
  const TensorDesc &desc;
  int64_t repeats = 1, length = 0;
};

} // namespace quantopt

#endif // QUANTOPT_LIB_KERNELS_LONGRUNS_H
