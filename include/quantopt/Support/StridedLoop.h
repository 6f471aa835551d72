//===- StridedLoop.h - Loops over strided arrays --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_SUPPORT_STRIDEDLOOP_H
#define QUANTOPT_SUPPORT_STRIDEDLOOP_H

#include "quantopt/Support/Tensor.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace quantopt {

/// Visits the elements of several strided arrays of one shape, in the memory
/// order of the first array. The rows are as long as the strides allow.
class StridedLoop {
public:
  StridedLoop(ShapeRef shape, ArrayRef<Shape> strides);

  /// Runs the rows along the second-last axis, if that is longer than the last.
  void lengthenRows();

  int64_t getRowLength() const { return axes.back().extent; }
  int64_t getRowStride(size_t array) const {
    return axes.back().strides[array];
  }

  /// Calls `visit` with the element offset of the row's start in each array.
  void forEachRow(llvm::function_ref<void(ShapeRef offsets)> visit) const;

  int64_t getNumRows() const;
  /// Visits only the rows from `first` up to `end`.
  void forEachRow(int64_t first, int64_t end,
                  llvm::function_ref<void(ShapeRef offsets)> visit) const;

private:
  struct Axis {
    int64_t extent;
    SmallVector<int64_t, 3> strides;
  };
  SmallVector<Axis, 4> axes;
};

/// Says where the elements of a shape lie within a tensor's memory.
struct StridedView {
  Shape strides;
  int64_t offset = 0;
};

/// Copies between two views: a transpose, slice, broadcast or change of layout.
class StridedCopy {
public:
  StridedCopy(ShapeRef shape, ElementType type, const StridedView &source,
              const StridedView &target);

  void run(const Tensor &source, const Tensor &target) const;

private:
  StridedLoop loop;
  size_t byteWidth;
  int64_t sourceOffset;
  int64_t targetOffset;
  /// The target's position among the loop's arrays.
  size_t targetIndex = 0;
};

} // namespace quantopt

#endif // QUANTOPT_SUPPORT_STRIDEDLOOP_H
