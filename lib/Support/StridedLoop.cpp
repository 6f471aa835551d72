//===- StridedLoop.cpp - Loops over strided arrays ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Support/StridedLoop.h"

#include "quantopt/Support/Parallel.h"

#include "llvm/ADT/Sequence.h"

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

void StridedLoop::lengthenRows() {
  if (axes.size() > 1 && axes.end()[-2].extent > axes.back().extent)
    std::swap(axes.end()[-2], axes.back());
}

int64_t StridedLoop::getNumRows() const {
  int64_t count = getRowLength() == 0 ? 0 : 1;
  for (const Axis &axis : ArrayRef(axes).drop_back())
    count *= axis.extent;
  return count;
}

void StridedLoop::forEachRow(llvm::function_ref<void(ShapeRef)> visit) const {
  forEachRow(0, getNumRows(), visit);
}

void StridedLoop::forEachRow(int64_t first, int64_t end,
                             llvm::function_ref<void(ShapeRef)> visit) const {
  Shape position(axes.size() - 1, 0);
  Shape offsets(axes.back().strides.size(), 0);
  for (int64_t i = std::ssize(position), rest = first; rest != 0 && i-- > 0;
       rest /= axes[i].extent) {
    position[i] = rest % axes[i].extent;
    for (auto [offset, stride] : llvm::zip_equal(offsets, axes[i].strides))
      offset += position[i] * stride;
  }
  auto advance = [&] {
    for (size_t i = position.size(); i-- > 0;) {
      bool wraps = position[i] + 1 == axes[i].extent;
      int64_t step = wraps ? -position[i] : 1;
      position[i] += step;
      for (size_t array = 0; array < offsets.size(); ++array)
        offsets[array] += step * axes[i].strides[array];
      if (!wraps)
        return;
    }
  };
  for (int64_t row = first; row < end; ++row, advance())
    visit(offsets);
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
  // Tiny rows, such as a box's corners, are not worth a call each.
  constexpr int64_t kTinyRow = 4;
  if (loop.getRowLength() <= kTinyRow)
    loop.lengthenRows();
}

/// Copies `length` elements of each row from `first` up to `end`. `toIndex` is
/// the position of `to` among the loop's two arrays.
template <typename T>
static void copyRows(const StridedLoop &loop, int64_t first, int64_t end,
                     int64_t length, const char *from, char *to,
                     size_t toIndex) {
  constexpr int64_t kWidth = sizeof(T);
  int64_t toStep = loop.getRowStride(toIndex) * kWidth;
  int64_t fromStep = loop.getRowStride(1 - toIndex) * kWidth;
  // In a transpose, neighbouring rows read the same cache lines. So square
  // tiles go through a buffer, which uses a whole line before it is evicted.
  constexpr int64_t kTile = 16;
  SmallVector<std::pair<char *, const char *>, kTile> rows;
  auto flush = [&rows, length, toStep, fromStep] {
    int64_t done = 0;
    if (rows.size() == kTile && toStep == kWidth &&
        llvm::all_of(llvm::seq(kTile), [&](int64_t row) {
          return rows[row].second == rows.front().second + row * kWidth;
        }))
      for (; done + kTile <= length; done += kTile) {
        T square[kTile][kTile];
        for (int64_t i = 0; i < kTile; ++i) {
          const char *source = rows.front().second + (done + i) * fromStep;
          std::memcpy(square[i], source, sizeof(square[i]));
          // The next rows will read on from here, a step that no CPU foresees.
          __builtin_prefetch(source + sizeof(square[i]), /*write=*/0,
                             /*locality=*/2);
        }
        for (int64_t row = 0; row < kTile; ++row) {
          char *target = rows[row].first + done * kWidth;
          for (int64_t i = 0; i < kTile; ++i)
            std::memcpy(target + i * kWidth, &square[i][row], kWidth);
        }
      }
    for (; done < length; done += 2 * kTile)
      for (auto [target, source] : rows)
        for (int64_t i = done, stop = std::min(done + 2 * kTile, length),
                     write = toStep, read = fromStep;
             i < stop; ++i)
          std::memcpy(target + i * write, source + i * read, sizeof(T));
    rows.clear();
  };
  loop.forEachRow(first, end, [&](ShapeRef offsets) {
    char *target = to + offsets[toIndex] * kWidth;
    const char *source = from + offsets[1 - toIndex] * kWidth;
    if (toStep == kWidth && fromStep == kWidth) {
      std::memcpy(target, source, length * sizeof(T));
      return;
    }
    rows.emplace_back(target, source);
    if (rows.size() == kTile)
      flush();
  });
  flush();
}

void StridedCopy::run(const Tensor &source, const Tensor &target) const {
  auto *copy = byteWidth == 1   ? copyRows<uint8_t>
               : byteWidth == 2 ? copyRows<uint16_t>
               : byteWidth == 4 ? copyRows<uint32_t>
                                : copyRows<uint64_t>;
  int64_t rows = loop.getNumRows();
  int64_t length = loop.getRowLength();
  if (rows == 0)
    return;
  auto copyPart = [&](int64_t firstRow, int64_t endRow, int64_t first,
                      int64_t end) {
    int64_t from = sourceOffset + first * loop.getRowStride(1 - targetIndex);
    int64_t to = targetOffset + first * loop.getRowStride(targetIndex);
    copy(loop, firstRow, endRow, end - first,
         source.getData() + from * byteWidth, target.getData() + to * byteWidth,
         targetIndex);
  };
  // A few rows may be a photo's channels, which share their cache lines, so the
  // threads split the columns instead.
  if (constexpr int64_t kFewRows = 16; rows < kFewRows)
    shareRange(length, rows, [&](int64_t first, int64_t end) {
      copyPart(0, rows, first, end);
    });
  else
    shareRange(rows, length, [&](int64_t first, int64_t end) {
      copyPart(first, end, 0, length);
    });
}
