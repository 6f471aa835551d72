//===- StridedLoop.cpp - Loops over strided arrays ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/StridedLoop.h"

#include "llvm/ADT/STLExtras.h"

#include <array>
#include <cstring>

using namespace quantopt;

StridedLoop::StridedLoop(ShapeRef shape, ArrayRef<Shape> strides) {
  SmallVector<Axis, 6> sorted;
  for (auto [index, extent] : llvm::enumerate(shape)) {
    if (extent == 1)
      continue;
    Axis &axis = sorted.emplace_back(Axis{extent, {}});
    for (const Shape &array : strides)
      axis.strides.push_back(array[index]);
  }
  llvm::sort(sorted, [](const Axis &a, const Axis &b) {
    return a.strides.front() > b.strides.front();
  });

  for (Axis &axis : sorted) {
    auto continues = [&](int64_t outer, int64_t inner) {
      return outer == inner * axis.extent;
    };
    if (!axes.empty() &&
        std::ranges::equal(axes.back().strides, axis.strides, continues))
      axes.back() = {axes.back().extent * axis.extent, axis.strides};
    else
      axes.push_back(axis);
  }
  if (axes.empty())
    axes.push_back({1, SmallVector<int64_t, 3>(strides.size(), 1)});
}

void StridedLoop::forEachRow(llvm::function_ref<void(ShapeRef)> visit) const {
  if (llvm::any_of(axes, [](const Axis &axis) { return axis.extent == 0; }))
    return;
  Shape position(axes.size() - 1, 0);
  Shape offsets(axes.back().strides.size(), 0);
  auto advance = [&] {
    for (size_t i = position.size(); i-- > 0;) {
      bool wraps = position[i] + 1 == axes[i].extent;
      int64_t step = wraps ? -position[i] : 1;
      position[i] += step;
      for (size_t array = 0; array < offsets.size(); ++array)
        offsets[array] += step * axes[i].strides[array];
      if (!wraps)
        return true;
    }
    return false;
  };
  do
    visit(offsets);
  while (advance());
}

StridedCopy::StridedCopy(ShapeRef shape, ElementType type,
                         const StridedView &source, const StridedView &target)
    : loop(shape, {target.strides, source.strides}),
      byteWidth(getByteWidth(type)), sourceOffset(source.offset),
      targetOffset(target.offset) {
  // Writing in order is best, unless rows are as short as a pixel's channels.
  constexpr int64_t kShortRow = 16;
  StridedLoop inSourceOrder(shape, {source.strides, target.strides});
  if (loop.getRowLength() < kShortRow &&
      inSourceOrder.getRowLength() > loop.getRowLength()) {
    loop = inSourceOrder;
    targetIndex = 1;
  }
}

void StridedCopy::run(const Tensor &source, const Tensor &target) const {
  int64_t length = loop.getRowLength();
  int64_t toStride = loop.getRowStride(targetIndex);
  int64_t fromStride = loop.getRowStride(1 - targetIndex);
  auto copyAs = [&]<typename T>(T) {
    // In a transpose, neighbouring rows read the same cache lines, so a few of
    // them advance together.
    constexpr size_t kTile = 16;
    SmallVector<std::pair<T *, const T *>, kTile> rows;
    auto copyRows = [&, length, toStride, fromStride] {
      for (int64_t first = 0; first < length; first += 2 * kTile)
        for (auto [to, from] : rows)
          for (int64_t i = first,
                       end = std::min<int64_t>(first + 2 * kTile, length);
               i < end; ++i)
            std::memcpy(to + i * toStride, from + i * fromStride, sizeof(T));
      rows.clear();
    };
    loop.forEachRow([&](ShapeRef offsets) {
      T *to = target.getData<T>() + targetOffset + offsets[targetIndex];
      const T *from =
          source.getData<T>() + sourceOffset + offsets[1 - targetIndex];
      if (toStride == 1 && fromStride == 1) {
        std::memcpy(to, from, length * sizeof(T));
        return;
      }
      rows.emplace_back(to, from);
      if (rows.size() == kTile)
        copyRows();
    });
    copyRows();
  };
  switch (byteWidth) {
  case 1:
    return copyAs(uint8_t());
  case 2:
    return copyAs(uint16_t());
  case 4:
    return copyAs(uint32_t());
  default:
    return copyAs(uint64_t());
  }
}
