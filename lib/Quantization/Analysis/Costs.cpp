//===- Costs.cpp - The work and the size of a network ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Costs.h"

#include "Analysis/Matrices.h"
#include "Analysis/Roles.h"
#include "quantopt/Dialect/Net/IR/CompositeOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

Shape quantopt::getSeenShape(Value value, const SeenShapes &seen) {
  Shape shape(getTensorType(value).getShape());
  // Casts and adapters came after the run, and have their operand's shape.
  while (!isStatic(shape)) {
    value = getOrigin(value);
    if (auto found = seen.find(getTensorName(value));
        found != seen.end() && areCompatible(found->second, shape))
      return found->second;
    Operation *op = value.getDefiningOp();
    if (!op || !(isa<QuantizeOp, DequantizeOp, RequantizeOp, ObserveOp, CastOp,
                     RoundDynamicOp>(op) ||
                 isAdapter(op)))
      break;
    value = op->getOperand(0);
  }
  llvm::replace(shape, kDynamic, int64_t(1));
  return shape;
}

double quantopt::countElements(Value value, const SeenShapes &seen) {
  return isa<RankedTensorType>(value.getType())
             ? static_cast<double>(getNumElements(getSeenShape(value, seen)))
             : 0;
}

double quantopt::countMultiplyAdds(Operation *node, const SeenShapes &seen) {
  auto getShape = [&](Value value) { return getSeenShape(value, seen); };
  auto count = [&](Value value) { return countElements(value, seen); };
  if (auto cell = dyn_cast<RecurrentOp>(node))
    return static_cast<double>(getNumElements(
               ShapeRef(getShape(cell.getInput())).drop_back())) *
           (count(cell.getWeights()) + count(cell.getRecurrence()));
  if (auto composite = dyn_cast<CompositeOp>(node)) {
    double sum = 0;
    for (Operation &inner : composite.getBody().getOps())
      sum += countMultiplyAdds(&inner, seen);
    return sum;
  }
  auto op = dyn_cast<WeightedOpInterface>(node);
  if (!op)
    return 0;
  std::optional<FilterLayout> filters = op.getFilterLayout();
  if (!filters)
    return count(op->getResult(0)) *
           static_cast<double>(getShape(op.getInput()).back());
  return filters->isInputMajor
             ? count(op.getInput()) *
                   static_cast<double>(filters->outputs * filters->taps)
             : count(op->getResult(0)) *
                   static_cast<double>(filters->inputs * filters->taps);
}

/// Leaves out the constants whose values are `counted` already.
static double countNewBytes(func::FuncOp network, DenseSet<Attribute> counted) {
  double bytes = 0;
  for (Operation *op : getAllOps(network.front())) {
    auto constant = dyn_cast<ConstantOp>(op);
    if (!constant || op->use_empty() || counted.contains(constant.getValue()))
      continue;
    // The parameters of decoded weights are counted with their integers.
    Value value = constant;
    if (auto decode = dyn_cast<DecodeOp>(*op->user_begin());
        decode && findQuantParams(decode)) {
      if (decode.getData() != value)
        continue;
      value = decode;
    }
    // A resource is stored once, however many constants hold it.
    if (isa<DenseResourceElementsAttr>(constant.getValue()))
      counted.insert(constant.getValue());
    RankedTensorType type = getTensorType(op->getResult(0));
    auto width = static_cast<double>(getByteWidth(getStorageType(type)));
    if (std::optional<QuantParams> params = findQuantParams(value)) {
      width = params->type.bits / 8.0;
      bytes +=
          static_cast<double>(params->scales.size()) * (sizeof(float) + width);
    }
    bytes += static_cast<double>(type.getNumElements()) * width;
  }
  return bytes;
}

double quantopt::countBytes(func::FuncOp network) {
  return countNewBytes(network, {});
}

double quantopt::countBytesAsTied(func::FuncOp network) {
  SmallVector<Operation *> ops = getAllOps(network.front());
  DenseMap<Attribute, Operation *> tables;
  for (Operation *op : llvm::make_filter_range(ops, isEmbedding))
    if (getHeldElements(op->getOperand(0)))
      tables[op->getOperand(0).getDefiningOp<ConstantOp>().getValue()] = op;

  DenseSet<Attribute> copies;
  for (Operation *op : llvm::make_filter_range(ops, llvm::IsaPred<MatMulOp>)) {
    auto weights = op->getOperand(1).getDefiningOp<ConstantOp>();
    if (weights && isF32Tensor(weights) && weights.getType().getRank() == 2 &&
        !tables.contains(weights.getValue()) && getHeldElements(weights) &&
        llvm::any_of(tables.values(), [&](Operation *embedding) {
          return Matrix(embedding) == Matrix(op);
        }))
      copies.insert(weights.getValue());
  }
  return countNewBytes(network, std::move(copies));
}
