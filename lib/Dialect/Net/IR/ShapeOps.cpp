//===- ShapeOps.cpp - Ops that move elements ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/ShapeOps.h"

#include "OpSupport.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

#define GET_OP_CLASSES
#include "quantopt/Dialect/Net/IR/ShapeOps.cpp.inc"

void NetDialect::registerShapeOps() {
  addOperations<
#define GET_OP_LIST
#include "quantopt/Dialect/Net/IR/ShapeOps.cpp.inc"
      >();
}

Expected<Shape> ShapeOp::inferShape(const ShapeQuery &query) {
  return Shape{getInput().getType().getRank()};
}

Expected<Shape> ReshapeOp::inferShape(const ShapeQuery &query) {
  Shape input = query.getShape(getInput());
  QO_ASSIGN(Shape shape, query.getIntegers(getShape()));
  auto mismatch = [&, wanted = shape] {
    return makeError("cannot reshape {0} to {1}", formatShape(input),
                     formatShape(wanted));
  };

  // Extents that are kept cancel out, even if they are dynamic.
  Shape consumed = input;
  Shape produced = shape;
  int64_t *free = nullptr;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 0 && !getAllowZero()) {
      if (axis >= input.size())
        return mismatch();
      extent = produced[axis] = input[axis];
      if (isDynamic(extent))
        consumed[axis] = produced[axis] = 1;
    } else if (extent == -1 && !free) {
      free = &extent;
      produced[axis] = 1;
    } else if (extent < 0 && !isDynamic(extent)) {
      return mismatch();
    }
  }

  int64_t have = getNumElements(consumed);
  int64_t want = getNumElements(produced);
  bool isKnown = !isDynamic(have) && !isDynamic(want);
  if (isKnown && (free ? want == 0 || have % want != 0 : have != want))
    return mismatch();
  if (free)
    *free = isKnown ? have / want : kDynamic;
  return shape;
}

Expected<Shape> FlattenOp::inferShape(const ShapeQuery &query) {
  Shape input = query.getShape(getInput());
  QO_TRY(checkAxes(getAxisAttr().getInt(), input.size() + 1));
  return Shape{getNumElements(ShapeRef(input).take_front(getAxis())),
               getNumElements(ShapeRef(input).drop_front(getAxis()))};
}

Expected<Shape> SqueezeOp::inferShape(const ShapeQuery &query) {
  Shape input = query.getShape(getInput());
  QO_TRY(checkAxes(getAxes(), input.size()));
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(input)) {
    if (!llvm::is_contained(getAxes(), static_cast<int64_t>(axis)))
      shape.push_back(extent);
    else if (!areCompatible(extent, 1))
      return makeError("axis {0} has extent {1}, not 1", axis, extent);
  }
  return shape;
}

Expected<Shape> UnsqueezeOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  Shape axes(getAxes());
  QO_TRY(checkAxes(axes, shape.size() + axes.size()));
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return shape;
}

Expected<Shape> TransposeOp::inferShape(const ShapeQuery &query) {
  Shape input = query.getShape(getInput());
  QO_TRY(checkAxes(getPermutation(), input.size()));
  if (getPermutation().size() != input.size())
    return makeError("the permutation must name all {0} axes", input.size());
  Shape shape;
  for (int64_t axis : getPermutation())
    shape.push_back(input[axis]);
  return shape;
}

Expected<Shape> DepthToSpaceOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  int64_t block = getBlockAttr().getInt();
  if (shape.size() != 4 ||
      (!isDynamic(shape[1]) && shape[1] % (block * block) != 0))
    return makeError("the input needs rank 4 and a multiple of {0} channels, "
                     "but has shape {1}",
                     block * block, formatShape(shape));
  for (size_t axis : {1, 2, 3})
    if (!isDynamic(shape[axis]))
      shape[axis] =
          axis == 1 ? shape[axis] / (block * block) : shape[axis] * block;
  return shape;
}

Expected<Shape> ExpandOp::inferShape(const ShapeQuery &query) {
  QO_ASSIGN(Shape shape, query.getIntegers(getShape()));
  QO_TRY(checkShape(shape));
  return broadcastShapes(query.getShape(getInput()), shape);
}

Expected<Shape> TileOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  QO_ASSIGN(Shape repeats, query.getIntegers(getRepeats()));
  QO_TRY(checkShape(repeats));
  if (repeats.size() != shape.size())
    return makeError("'repeats' needs {0} entries, not {1}", shape.size(),
                     repeats.size());
  for (auto [extent, times] : llvm::zip_equal(shape, repeats))
    extent = getNumElements({extent, times});
  return shape;
}

static SliceOp::Range clampRange(int64_t start, int64_t end, int64_t step,
                                 int64_t extent) {
  if (isDynamic(start) || isDynamic(end) || isDynamic(extent))
    return {0, kDynamic, step};
  if (extent == 0)
    return {0, 0, 1};
  auto place = [&](int64_t bound, int64_t min, int64_t max) {
    return std::clamp(bound < 0 ? bound + extent : bound, min, max);
  };
  // A longer step takes one element all the same, and could overflow.
  step = std::clamp(step, -extent, extent);
  int64_t last = step > 0 ? extent : extent - 1;
  start = place(start, 0, last);
  end = place(end, step > 0 ? 0 : -1, last);
  return {start,
          std::max<int64_t>(0, llvm::divideCeilSigned(end - start, step)),
          step};
}

Expected<SmallVector<SliceOp::Range>>
SliceOp::getRanges(const ShapeQuery &query) {
  Shape input = query.getShape(getInput());
  ShapeRef axes = getAxes();
  QO_TRY(checkAxes(axes, input.size()));
  QO_ASSIGN(Shape starts, query.getIntegers(getStarts()));
  QO_ASSIGN(Shape ends, query.getIntegers(getEnds()));
  Shape steps(axes.size(), 1);
  if (std::optional<ShapeRef> given = getSteps())
    steps.assign(*given);
  if (!llvm::all_equal({axes.size(), starts.size(), ends.size(), steps.size()}))
    return makeError("starts, ends, axes and steps need the same length");
  if (llvm::is_contained(steps, 0))
    return makeError("a step cannot be 0");

  SmallVector<Range> ranges;
  for (int64_t extent : input)
    ranges.push_back({0, extent, 1});
  for (auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps))
    ranges[axis] = clampRange(start, end, step, input[axis]);
  return ranges;
}

Expected<Shape> SliceOp::inferShape(const ShapeQuery &query) {
  QO_ASSIGN(SmallVector<Range> ranges, getRanges(query));
  Shape shape;
  for (const Range &range : ranges)
    shape.push_back(range.count);
  return shape;
}

Expected<Shape> GatherOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  QO_TRY(checkAxes(getAxisAttr().getInt(), shape.size()));
  Shape indices = query.getShape(getIndices());
  shape.insert(shape.erase(shape.begin() + getAxis()), indices.begin(),
               indices.end());
  return shape;
}

Expected<Shape> PadOp::inferShape(const ShapeQuery &query) {
  Shape shape = query.getShape(getInput());
  QO_ASSIGN(Shape pads, query.getIntegers(getPads()));
  if (pads.size() != 2 * shape.size())
    return makeError("'pads' needs {0} entries, not {1}", 2 * shape.size(),
                     pads.size());
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    int64_t before = pads[axis];
    int64_t after = pads[axis + shape.size()];
    if (!isStatic({extent, before, after})) {
      extent = kDynamic;
      continue;
    }
    if (std::max(std::abs(before), std::abs(after)) > kMaxElements)
      return makeError("the padding of axis {0} is too large", axis);
    int64_t kept =
        extent + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    extent += before + after;
    if (kept < 0 || (kept == 0 && extent > 0 && getMode() != PadMode::Constant))
      return makeError("the padding leaves nothing of axis {0}", axis);
  }
  return shape;
}

ScaleRule PadOp::getScaleRule() {
  // Every quantized type holds zero, but perhaps no other value.
  return getMode() == PadMode::Constant && !getValue().isZero()
             ? ScaleRule::Free
             : ScaleRule::Shared;
}

Expected<Shape> ConcatOp::inferShape(const ShapeQuery &query) {
  if (getInputs().empty())
    return makeError("needs at least one input");
  Shape shape = query.getShape(getInputs().front());
  QO_TRY(checkAxes(getAxisAttr().getInt(), shape.size()));
  size_t axis = getAxis();
  for (Value input : getInputs().drop_front()) {
    Shape next = query.getShape(input);
    Shape others = shape;
    others[axis] = kDynamic;
    if (!areCompatible(others, next))
      return makeError("cannot join shapes {0} and {1} along axis {2}",
                       formatShape(query.getShape(getInputs().front())),
                       formatShape(next), axis);
    int64_t total = isStatic({shape[axis], next[axis]})
                        ? shape[axis] + next[axis]
                        : kDynamic;
    for (auto [extent, other] : llvm::zip(shape, next))
      extent = std::max(extent, other);
    shape[axis] = total;
  }
  return shape;
}
