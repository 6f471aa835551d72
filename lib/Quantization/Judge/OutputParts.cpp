//===- OutputParts.cpp - Splits an output at its last Concat --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Judge/OutputParts.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"

#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Kernels/Resample.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

/// A Concat of more operands than this joins a sequence, and is not split.
static constexpr size_t kMaxParts = 8;

namespace {

/// The extents and the sources of the parts along one axis.
struct Split {
  size_t axis;
  SmallVector<int64_t> extents;
  SmallVector<Value> sources;
};

} // namespace

static std::optional<Split> findSplit(Value value, size_t depth);

/// A detector joins its levels along one axis, after each has joined its boxes
/// and scores along another. That inner axis is the one to split.
static std::optional<Split> splitConcat(ConcatOp concat, size_t depth) {
  auto inner = llvm::map_to_vector(concat.getInputs(), [&](Value input) {
    return findSplit(input, depth + 1);
  });
  if (llvm::all_of(inner, [&](const std::optional<Split> &each) {
        return each && each->axis != concat.getAxis() &&
               each->axis == inner.front()->axis &&
               each->extents == inner.front()->extents;
      }))
    return inner.front();
  Split split{concat.getAxis()};
  for (auto [input, own] : llvm::zip_equal(concat.getInputs(), inner)) {
    if (!own || own->axis != split.axis)
      own = {
          split.axis, {getTensorType(input).getDimSize(split.axis)}, {input}};
    split.extents.append(own->extents);
    split.sources.append(own->sources);
  }
  if (!isStatic(split.extents) || split.extents.size() > kMaxParts)
    return std::nullopt;
  return split;
}

/// Returns the axis of `after` that `axis` of `before` becomes in a reshape.
static std::optional<size_t> followReshape(ShapeRef before, size_t axis,
                                           ShapeRef after) {
  auto areAlike = [](ShapeRef left, ShapeRef right) {
    return left == right || (isStatic(left) && isStatic(right) &&
                             getNumElements(left) == getNumElements(right));
  };
  for (size_t other : llvm::seq(after.size()))
    if (after[other] == before[axis] &&
        (areAlike(before.drop_front(axis + 1), after.drop_front(other + 1)) ||
         areAlike(before.take_front(axis), after.take_front(other))))
      return other;
  return std::nullopt;
}

static std::optional<Split> findSplit(Value value, size_t depth) {
  // A sequence that grows by one Concat in each step can be very deep.
  constexpr size_t kMaxDepth = 6;
  Operation *op = value.getDefiningOp();
  if (depth > kMaxDepth)
    return std::nullopt;
  if (auto concat = dyn_cast_or_null<ConcatOp>(op))
    return splitConcat(concat, depth);
  if (!isa_and_nonnull<TransposeOp, ReshapeOp, FlattenOp, SqueezeOp,
                       UnsqueezeOp, CastOp>(op))
    return std::nullopt;
  std::optional<Split> split = findSplit(op->getOperand(0), depth + 1);
  if (!split)
    return std::nullopt;
  std::optional<size_t> axis;
  if (auto transpose = dyn_cast<TransposeOp>(op))
    axis = llvm::find(transpose.getPermutation(),
                      static_cast<int64_t>(split->axis)) -
           transpose.getPermutation().begin();
  else
    axis = followReshape(getTensorType(op->getOperand(0)).getShape(),
                         split->axis, getTensorType(value).getShape());
  if (!axis)
    return std::nullopt;
  split->axis = *axis;
  return split;
}

std::vector<std::pair<OutputPart, Value>>
quantopt::splitOutput(const OutputPart &whole, Value value) {
  std::optional<Split> split = findSplit(value, 0);
  if (!split || split->extents.size() < 2)
    return {{whole, value}};
  std::string leading;
  for ([[maybe_unused]] size_t axis : llvm::seq(split->axis))
    leading += ":, ";
  std::vector<std::pair<OutputPart, Value>> parts;
  int64_t begin = 0;
  for (auto [extent, source] :
       llvm::zip_equal(split->extents, split->sources)) {
    if (extent > 0)
      parts.emplace_back(
          OutputPart{whole.tap, split->axis, begin, begin + extent,
                     llvm::formatv("{0}[{1}{2}:{3}]", whole.name, leading,
                                   begin, begin + extent)},
          source);
    begin += extent;
  }
  return parts;
}

Tensor OutputPart::cutFrom(const Tensor &whole) const {
  if (begin == end || !whole || axis >= whole.getRank() ||
      end > whole.getShape()[axis])
    return whole;
  TensorDesc desc = whole.getDesc();
  desc.shape[axis] = end - begin;
  Tensor part(desc);
  gatherAlong(whole, axis, llvm::to_vector(llvm::seq(begin, end)), part);
  return part;
}
