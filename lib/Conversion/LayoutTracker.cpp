//===- LayoutTracker.cpp - Puts transposes off ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LayoutTracker.h"

#include "mlir/IR/TypeUtilities.h"
#include "quantopt/Dialect/Net/IR/NetTypes.h"
#include "quantopt/Support/StridedLoop.h"

using namespace mlir;
using namespace quantopt;

Shape quantopt::getIdentity(size_t rank) {
  return llvm::to_vector<6>(llvm::seq(static_cast<int64_t>(rank)));
}

Shape quantopt::getChannelsLast(size_t rank) {
  Shape order = getIdentity(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Shape quantopt::permute(ShapeRef values, ShapeRef order) {
  return llvm::map_to_vector<6>(order,
                                [&](int64_t axis) { return values[axis]; });
}

Shape quantopt::dropUnitAxes(ShapeRef shape) {
  return llvm::filter_to_vector<6>(shape,
                                   [](int64_t extent) { return extent != 1; });
}

static Shape invert(ShapeRef order) {
  Shape inverse(order.size());
  for (auto [position, axis] : llvm::enumerate(order))
    inverse[axis] = static_cast<int64_t>(position);
  return inverse;
}

Placed Placed::of(Value value) {
  return {value, getIdentity(net::getTensorType(value).getRank())};
}
Placed Placed::of(const Tensor &constant) {
  return {nullptr, getIdentity(constant.getRank()), constant};
}

Shape Placed::getShape() const {
  return permute(value ? net::getTensorType(value).getShape()
                       : constant.getShape(),
                 invert(order));
}

Placed Placed::transpose(ShapeRef permutation) const {
  return {value, permute(invert(permutation), order), constant};
}

Placed Placed::swapLastAxes() const {
  Shape swapped = getIdentity(getRank());
  std::swap(swapped.end()[-1], swapped.end()[-2]);
  return transpose(swapped);
}

Shape Placed::getOrderWithLast(int64_t axis) const {
  Shape moved = order;
  llvm::erase(moved, axis);
  moved.push_back(axis);
  return moved;
}

Tensor Placed::getConstant(ShapeRef wanted) const {
  Shape permutation = permute(invert(order), wanted);
  if (llvm::is_sorted(permutation))
    return constant;
  Tensor result(
      {constant.getElementType(), permute(constant.getShape(), permutation)});
  StridedCopy(result.getShape(), result.getElementType(),
              {permute(constant.getDesc().getStrides(), permutation)},
              {result.getDesc().getStrides()})
      .run(constant, result);
  return result;
}

Placed LayoutTracker::lookUp(Value original) const {
  auto found = converted.find(original);
  return found == converted.end() ? Placed::of(original) : found->second;
}

Type LayoutTracker::getElementType(const Placed &placed) const {
  return placed.value ? getElementTypeOrSelf(placed.value)
                      : net::getPlainType(builder.getContext(),
                                          placed.constant.getElementType());
}

Placed LayoutTracker::scalarLike(double number, const Placed &like) const {
  return Placed::of(Tensor::copyOf<double>({}, number)
                        .convertTo(net::getStorageType(getElementType(like))));
}

Value LayoutTracker::arrange(const Placed &placed, ShapeRef order) {
  if (!placed.value)
    return createConstant(placed.getConstant(order));
  Shape permutation = permute(invert(placed.order), order);
  if (llvm::is_sorted(permutation))
    return placed.value;
  ShapeRef shape = net::getTensorType(placed.value).getShape();
  Shape moved = llvm::filter_to_vector<6>(
      permutation, [&](int64_t axis) { return shape[axis] != 1; });
  std::pair<Value, Attribute> key(placed.value,
                                  builder.getDenseI64ArrayAttr(permutation));
  if (Value earlier = transposes.lookup(key))
    return earlier;
  // A transpose that is made in parts adds entries of its own.
  Value result = llvm::is_sorted(moved) && llvm::count_if(shape, isDynamic) <= 1
                     ? createReshape(placed.value, permute(shape, permutation))
                     : createTranspose(placed.value, permutation);
  return transposes[key] = result;
}

namespace {
/// Axes of two shapes that hold the same elements.
struct AxisGroup {
  Shape from, to;
};
} // namespace

/// Splits two shapes into the smallest groups of axes that hold the same
/// elements, and leaves out axes of extent 1. The shapes must be static and not
/// empty.
static SmallVector<AxisGroup> groupAxes(ShapeRef from, ShapeRef to) {
  SmallVector<AxisGroup> groups;
  int64_t have = 1;
  int64_t want = 1;
  for (int64_t i = 0, j = 0; i < std::ssize(from) || j < std::ssize(to);) {
    bool takesFrom = i < std::ssize(from) && have <= want;
    int64_t axis = takesFrom ? i++ : j++;
    int64_t extent = (takesFrom ? from : to)[axis];
    if (extent == 1)
      continue;
    if (have == want)
      groups.emplace_back();
    (takesFrom ? groups.back().from : groups.back().to).push_back(axis);
    (takesFrom ? have : want) *= extent;
  }
  return groups;
}

/// Lists the axes of each group in turn. Axes of extent 1 keep their positions.
static Shape listAxes(ArrayRef<AxisGroup> groups, Shape AxisGroup::*side,
                      ShapeRef shape) {
  Shape order;
  for (const AxisGroup &group : groups)
    order.append(group.*side);
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (extent == 1)
      order.insert(order.begin() + axis, static_cast<int64_t>(axis));
  return order;
}

Placed LayoutTracker::reshape(const Placed &placed, ShapeRef shape) {
  Shape from = placed.getShape();
  if (from == shape && llvm::count_if(shape, isDynamic) <= 1)
    return placed;
  if (!placed.value)
    return Placed::of(
        placed.getConstant(getIdentity(from.size())).reshape(shape));
  Shape before = getIdentity(from.size());
  Shape after = getIdentity(shape.size());
  // An open batch that both shapes start with is an axis like any other.
  Shape to(shape);
  if (!from.empty() && !to.empty() && isDynamic(from[0]) && isDynamic(to[0]) &&
      getNumElements(ShapeRef(from).drop_front()) ==
          getNumElements(shape.drop_front()))
    from[0] = to[0] = 2;
  // Any open axis can be treated as static, if only axes of extent 1 come and
  // go.
  if (dropUnitAxes(from) == dropUnitAxes(to))
    for (Shape *each : {&from, &to})
      llvm::replace(*each, kDynamic, int64_t(2));
  if (getNumElements(from) > 0 && getNumElements(from) == getNumElements(to)) {
    SmallVector<AxisGroup> groups = groupAxes(from, to);
    std::ranges::sort(groups, {}, [&](const AxisGroup &group) {
      return placed.locate(group.from.front());
    });
    before = listAxes(groups, &AxisGroup::from, from);
    after = listAxes(groups, &AxisGroup::to, shape);
  }
  return {createReshape(arrange(placed, before), permute(shape, after)),
          after,
          {},
          placed.source ? placed.source : std::make_shared<Placed>(placed)};
}

Placed LayoutTracker::liftTo2D(const Placed &placed) {
  Shape shape = placed.getShape();
  if (shape.size() == 3)
    shape.insert(shape.begin() + 2, 1);
  return reshape(placed, shape);
}

Shape LayoutTracker::arrangeAlike(ArrayRef<Placed> operands,
                                  SmallVector<Value> &values) {
  size_t rank = std::ranges::max(operands, {}, &Placed::getRank).getRank();
  SmallVector<Placed> expanded;
  for (const Placed &operand : operands)
    expanded.push_back(
        operand.getRank() == rank
            ? operand
            : reshape(operand, expandToRank(operand.getShape(), rank)));
  Shape order =
      std::ranges::max(expanded, {}, [](const Placed &operand) {
        // Dynamic extents count as large. A tie goes to a permuted operand,
        // since a layer has chosen its order.
        Shape shape = operand.getShape();
        llvm::replace(shape, kDynamic, int64_t(1) << 10);
        return std::tuple(operand.value != nullptr, getNumElements(shape),
                          !llvm::is_sorted(operand.order));
      }).order;
  for (const Placed &operand : expanded)
    values.push_back(arrange(operand, order));
  return order;
}

void LayoutTracker::matchDepthOrder(Placed &rows, Placed &weights) {
  if (!rows.source || weights.value)
    return;
  const Placed source = *rows.source;
  Shape shape = source.getShape();
  Shape matrix = weights.getShape();
  size_t split = shape.size();
  while (split > 0 &&
         getNumElements(ShapeRef(shape).drop_front(split)) != matrix[1])
    --split;
  if (getNumElements(ShapeRef(shape).drop_front(split)) != matrix[1])
    return;

  Shape order = getIdentity(split);
  Shape unfolded{matrix[0]};
  Shape columns{0};
  for (int64_t axis : source.order) {
    if (std::cmp_less(axis, split))
      continue;
    order.push_back(axis);
    columns.push_back(axis - static_cast<int64_t>(split) + 1);
  }
  llvm::append_range(unfolded, ShapeRef(shape).drop_front(split));
  weights = Placed::of(
      reshape(weights, unfolded).getConstant(columns).reshape(matrix));
  rows = reshape(source.transpose(order), rows.getShape());
}

void LayoutTracker::keep(Operation *op) {
  op->walk([&](Operation *user) {
    for (OpOperand &operand : user->getOpOperands())
      if (converted.contains(operand.get()))
        operand.set(straighten(lookUp(operand.get())));
  });
}
