//===- Composer.cpp - Spells a node with several ops ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

Value Composer::take(Expected<Value> value, Value fallback) {
  if (value)
    return *value;
  failure = toString(value.takeError());
  return fallback;
}

Value Composer::op(StringRef opName, ArrayRef<Value> operands,
                   ArrayRef<NamedAttribute> attributes, Type elementType) {
  return failure ? operands.front()
                 : take(node.createHelper(opName, operands, attributes,
                                          elementType),
                        operands.front());
}

Value Composer::mainOp(StringRef opName, ArrayRef<Value> operands,
                       ArrayRef<NamedAttribute> attributes, Type elementType) {
  hasMainOp = true;
  return failure ? operands.front()
                 : take(node.create(opName, operands, attributes, elementType),
                        operands.front());
}

Expected<Value> Composer::finish(Value result) {
  QO_TRY(check());
  if (auto last = result.getDefiningOp<net::NodeOpInterface>();
      last && !hasMainOp && !llvm::is_contained(node.getInputs(), result))
    net::setNodeName(last, node.getName());
  return result;
}

Value Composer::compare(Value lhs, net::Predicate predicate, Value rhs) {
  return op<net::CompareOp>({lhs, rhs}, node.makeEnum("predicate", predicate),
                            node.builder.getI1Type());
}

Value Composer::select(Value condition, Value chosen, Value otherwise) {
  return op<net::SelectOp>({condition, chosen, otherwise}, {},
                           net::getTensorType(chosen).getElementType());
}

Value Composer::matmul(Value lhs, Value rhs) {
  ElementType type = net::getStorageType(lhs.getType());
  if (isFloat(type))
    return mainOp<net::MatMulOp>({lhs, rhs});
  return cast(mainOp<net::MatMulOp>(
                  {cast(lhs, ElementType::F64), cast(rhs, ElementType::F64)}),
              type);
}

Value Composer::cast(Value value, ElementType type) {
  return net::getStorageType(value.getType()) == type
             ? value
             : op<net::CastOp>(value, {},
                               net::getPlainType(value.getContext(), type));
}

Value Composer::reduce(Value value, net::ReduceKind kind, ShapeRef axes,
                       bool keepDims) {
  Attributes attributes{node.makeEnum("kind", kind),
                        node.makeInts("axes", axes)};
  node.addFlag(attributes, "keep_dims", keepDims);
  return axes.empty() ? value : op<net::ReduceOp>(value, attributes);
}

Value Composer::extents(Value value, int64_t first, int64_t end) {
  if (first == end)
    return ints({});
  Value shape = op<net::ShapeOp>(value, {}, node.builder.getI64Type());
  return end - first == getRank(value)
             ? shape
             : slice(shape, 0, ints(first), ints(end));
}

Value Composer::concat(ArrayRef<Value> parts, int64_t axis) {
  return parts.size() == 1
             ? parts.front()
             : op<net::ConcatOp>(parts, node.makeInt("axis", axis));
}

Value Composer::reshape(Value value, ArrayRef<Value> parts) {
  return op<net::ReshapeOp>({value, concat(parts, 0)});
}

Value Composer::transpose(Value value, ShapeRef permutation) {
  return llvm::is_sorted(permutation)
             ? value
             : op<net::TransposeOp>(value,
                                    node.makeInts("permutation", permutation));
}

Value Composer::unsqueeze(Value value, ShapeRef axes) {
  return axes.empty()
             ? value
             : op<net::UnsqueezeOp>(value, node.makeInts("axes", axes));
}

Value Composer::alignVector(Value vector, int64_t numAfter) {
  return unsqueeze(vector, llvm::to_vector(llvm::seq<int64_t>(
                               1, 1 + std::max<int64_t>(numAfter, 0))));
}

Value Composer::squeeze(Value value, ShapeRef axes) {
  return axes.empty() ? value
                      : op<net::SqueezeOp>(value, node.makeInts("axes", axes));
}

Value Composer::slice(Value value, int64_t axis, Value start, Value end,
                      int64_t step) {
  Attributes attributes{node.makeInts("axes", axis)};
  node.addUnlessAll(attributes, "steps", step, 1);
  return op<net::SliceOp>({value, start, end}, attributes);
}

Value Composer::resize(Value value, int64_t axis, Value length, double fill) {
  int64_t rank = getRank(value);
  if (failure)
    return value;
  if (axis >= rank)
    return take(makeError("axis {0} is out of range for rank {1}", axis, rank),
                value);
  Value pads = concat({ints(Shape(rank + axis, 0)),
                       op<net::SubOp>({length, extent(value, axis)}),
                       ints(Shape(rank - axis - 1, 0))},
                      0);
  return op<net::PadOp>({value, pads},
                        {node.makeEnum("mode", net::PadMode::Constant),
                         {"value", node.builder.getF64FloatAttr(fill)}});
}
