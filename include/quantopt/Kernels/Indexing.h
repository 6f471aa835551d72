//===- Indexing.h - Comparing and indexing ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_KERNELS_INDEXING_H
#define QUANTOPT_KERNELS_INDEXING_H

#include "quantopt/Kernels/Elementwise.h"

// These kernels are rarely hot, so they are plain loops. Those that do not
// broadcast take row-major tensors. A negative index counts from the end.
namespace quantopt {

enum class Comparison : uint8_t { Equal, NotEqual, Less, LessOrEqual };

/// Broadcasts two tensors of one type.
void applyCompare(Comparison kind, const Tensor &lhs, const Tensor &rhs,
                  const Tensor &result);
/// Broadcasts the condition and both choices.
void applySelect(const Tensor &condition, const Tensor &chosen,
                 const Tensor &otherwise, const Tensor &result);

enum class BitOperation : uint8_t {
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  RoundRight,
  ShiftRightUnsigned
};

/// Broadcasts two tensors of one signed type. Shifts count modulo its width.
void applyBitwise(BitOperation kind, const Tensor &lhs, const Tensor &rhs,
                  const Tensor &result);

/// Both tensors have one type and one layout, which need not be row-major.
void applyCumSum(const Tensor &input, size_t axis, bool isExclusive,
                 bool isReversed, const Tensor &output);

/// Fills the i64 `indices` with the positions of the largest or smallest
/// elements along `axis` of `input`, the most extreme first.
void findTop(const Tensor &input, size_t axis, bool wantsSmallest,
             bool prefersLast, const Tensor &indices);

Tensor findNonZero(const Tensor &input);

/// Lists contiguous ranges of one length within a tensor.
struct Slices {
  std::vector<int64_t> starts;
  int64_t length = 1;
};

/// Locates the element that each index names: it replaces the coordinate on
/// `axis` in the index's own position.
Expected<Slices> locateElements(ShapeRef shape, const Tensor &indices,
                                size_t axis);
/// Locates the slice that each tuple along the last axis of `indices` names.
Expected<Slices> locateSlices(ShapeRef shape, const Tensor &indices,
                              size_t batchAxes);

void gatherSlices(const Tensor &input, const Slices &slices,
                  const Tensor &output);
/// Overwrites the slices of `target`, or combines them by Add, Mul, Min or Max.
void scatterSlices(const Tensor &updates, const Slices &slices,
                   std::optional<BinaryKind> reduction, const Tensor &target);

struct Suppression {
  int64_t maxCount = 0;
  float maxOverlap = 0;
  float minScore = 0;
  bool isCentered = false;
};

/// See `net.non_max_suppression`.
Tensor suppressBoxes(const Tensor &boxes, const Tensor &scores,
                     const Suppression &options);

} // namespace quantopt

#endif // QUANTOPT_KERNELS_INDEXING_H
