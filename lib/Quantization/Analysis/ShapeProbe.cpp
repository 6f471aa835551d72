//===- ShapeProbe.cpp - The shapes for one size of the inputs -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/ShapeProbe.h"

#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Interpreter/PlanBuilder.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

ShapeProbe::ShapeProbe(func::FuncOp network, int64_t batch, int64_t length) {
  for (Value input : network.getArguments()) {
    Shape shape = getShape(input);
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (isDynamic(extent))
        extent = axis == 0 ? batch : length;
    shapes[input] = shape;
  }
  for (Operation *op : getAllOps(network.front()))
    if (auto node = dyn_cast<NodeOpInterface>(op))
      infer(node);
}

Shape ShapeProbe::getShape(Value value) const {
  if (auto found = shapes.find(getOrigin(value)); found != shapes.end())
    return found->second;
  return isa<RankedTensorType>(value.getType()) ? ShapeQuery::getShape(value)
                                                : Shape();
}

Tensor ShapeProbe::getConstant(Value value) const {
  Tensor computed = elements.lookup(getOrigin(value));
  return computed ? computed : ShapeQuery::getConstant(value);
}

void ShapeProbe::infer(NodeOpInterface node) {
  // A vector with more elements than this holds data rather than a shape.
  constexpr int64_t kMaxElements = 8;
  Value result = node->getResult(0);
  Shape shape = getShape(result);
  if (!isStatic(shape)) {
    std::optional<Shape> found =
        llvm::expectedToOptional(node.inferShape(*this));
    if (!found || !areCompatible(*found, shape)) {
      doesFit = false;
      return;
    }
    for (auto [extent, known] : llvm::zip_equal(shape, *found))
      extent = std::max(extent, known);
    shapes[result] = shape;
  }
  if (shape.size() > 1 || !isStatic(shape) ||
      getNumElements(shape) > kMaxElements)
    return;
  if (isa<ShapeOp>(node)) {
    if (Shape extents = getShape(node->getOperand(0)); isStatic(extents))
      elements[result] = Tensor::vectorOf<int64_t>(extents);
    return;
  }
  SmallVector<Tensor> operands;
  for (Value operand : node->getOperands())
    if (!operands.emplace_back(getConstant(operand)))
      return;
  if (auto results = llvm::expectedToOptional(evaluateNode(node, operands)))
    elements[result] = results->front();
}
