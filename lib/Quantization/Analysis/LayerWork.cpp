//===- LayerWork.cpp - The kernels of layers, and what float costs --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Roles.h"
#include "Analysis/Work.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using Kind = WorkKind;
using Order = MemoryOrder;

/// By how much filling up the last block adds to the work.
static double getPadding(int64_t count, int64_t block) {
  return static_cast<double>(llvm::alignTo(count, block)) /
         static_cast<double>(count);
}

static Order countConv(ConvOp conv, bool onIntegers, bool hasFixedWeights,
                       const SeenShapes &seen, Work &work) {
  // The channels that a float kernel and an integer one make at a time.
  constexpr int64_t kBlock = 8;
  constexpr int64_t kLanes = 16;
  double products = countMultiplyAdds(conv, seen);
  FilterLayout filters = *conv.getFilterLayout();
  bool isDepthwise =
      filters.groups > 1 && filters.inputs == 1 && filters.outputs == 1;

  double patches = filters.taps > 1 || conv.getStrides()
                       ? products / static_cast<double>(filters.outputs)
                       : 0;
  auto groups =
      static_cast<double>(filters.groups * getSeenShape(conv, seen).front());
  work.add(Kind::IntegerResult, onIntegers ? countElements(conv, seen) : 0);
  if (onIntegers && isDepthwise) {
    work.add(Kind::IntegerDepthwise,
             products * getPadding(filters.groups, kLanes));
    return Order::ChannelsLast;
  }
  if (onIntegers) {
    work.add(Kind::IntegerConv, products * getPadding(filters.outputs, kLanes));
    // Few channels are gathered tap by tap.
    work.add(Kind::IntegerTap,
             filters.inputs % 4 == 0 && filters.groups == 1
                 ? 0
                 : patches / static_cast<double>(filters.inputs));
    work.add(Kind::IntegerPatch, patches);
    work.add(Kind::Group, groups);
    return Order::ChannelsLast;
  }

  bool fitsBlocks =
      isDepthwise ? filters.groups % 4 == 0
      : filters.groups == 1
          ? filters.inputs < kBlock || filters.inputs % 4 == 0
          : filters.inputs % kBlock == 0 && filters.outputs % kBlock == 0;
  if (conv.getType().getRank() != 4 || !fitsBlocks || !hasFixedWeights ||
      !isFixed(conv.getWeights())) {
    work.add(Kind::FloatMatmul, products);
    work.add(Kind::FloatPatch, patches);
    work.add(Kind::Group, groups);
    return Order::Plain;
  }
  if (isDepthwise) {
    work.add(Kind::FloatDepthwise, products);
    return Order::Blocked;
  }
  work.add(filters.taps == 1 ? Kind::FloatPointwise : Kind::FloatConv,
           products * getPadding(filters.outputs, kBlock));
  // It reads each input once for up to four blocks of outputs.
  work.add(Kind::FloatLoad,
           products * getPadding(filters.outputs, 4 * kBlock) / (4 * kBlock));
  return Order::Blocked;
}

Order quantopt::countLayer(Operation *op, bool onIntegers, bool hasFixedWeights,
                           const SeenShapes &seen, Work &work) {
  double products = countMultiplyAdds(op, seen);
  if (auto cell = dyn_cast<RecurrentOp>(op)) {
    Shape input = getSeenShape(cell.getInput(), seen);
    auto steps = static_cast<double>(input[0] * cell.getNumDirections());
    work.add(onIntegers ? Kind::IntegerMatmul : Kind::FloatMatmul, products);
    work.add(Kind::WeightByte, (countElements(cell.getWeights(), seen) +
                                countElements(cell.getRecurrence(), seen)) *
                                   (onIntegers ? 1 : 4));
    work.add(Kind::Group, steps * (onIntegers ? 4 : 2));
    work.add(Kind::Gate,
             steps *
                 static_cast<double>(
                     input[1] * getSeenShape(cell.getRecurrence(), seen)[1]));
    return Order::Plain;
  }
  auto layer = cast<WeightedOpInterface>(op);
  work.add(Kind::WeightByte,
           countElements(layer.getWeights(), seen) *
               (onIntegers && !layer.scattersProducts() ? 1 : 4));

  if (layer.slidesWindow())
    return countConv(cast<ConvOp>(op), onIntegers, hasFixedWeights, seen, work);
  if (layer.scattersProducts()) {
    work.add(Kind::FloatMatmul, products);
    work.add(Kind::FloatPatch,
             products / static_cast<double>(layer.getFilterLayout()->inputs));
    work.add(Kind::Group, static_cast<double>(layer.getFilterLayout()->groups));
    return Order::Plain;
  }
  work.add(onIntegers ? Kind::IntegerMatmul : Kind::FloatMatmul, products);
  work.add(Kind::IntegerResult,
           onIntegers ? countElements(op->getResult(0), seen) : 0);
  if (Shape weights = getSeenShape(layer.getWeights(), seen);
      weights.size() > 2)
    work.add(Kind::Group, static_cast<double>(
                              getNumElements(ShapeRef(weights).drop_back(2))));
  return Order::Plain;
}

Work quantopt::countDynamicLayer(Operation *layer, int64_t /*blockSize*/,
                                 const SeenShapes &seen) {
  Work work;
  work.add(Kind::Node, 1);
  for (Kind kind : {Kind::Reduce, Kind::Quantize})
    work.add(kind, countElements(layer->getOperand(0), seen));
  countLayer(layer, /*onIntegers=*/true, /*hasFixedWeights=*/true, seen, work);
  return work;
}

Work quantopt::countDecoding(Value weights, const SeenShapes &seen) {
  Work work;
  work.add(Kind::Node, 1);
  work.add(Kind::Dequantize, countElements(weights, seen));
  return work;
}

Work quantopt::countCast(Value value, const SeenShapes &seen) {
  Work work;
  work.add(Kind::Node, 1);
  for (Kind kind : {Kind::Quantize, Kind::Dequantize})
    work.add(kind, countElements(value, seen) / 2);
  return work;
}

Work quantopt::countCrossing(Value value, const SeenShapes &seen) {
  double elements = countElements(value, seen);
  Work work = countCast(value, seen);
  work.add(Kind::Node, 2);
  for (Kind kind : {Kind::Transpose, Kind::Reorder})
    work.add(kind, elements);
  return work;
}

Work quantopt::countLayerLoss(Operation *node, const SeenShapes &seen) {
  Work loss;
  if (!isa<WeightedOpInterface, RecurrentOp>(node) ||
      !(roundsDynamically(node) || isQuantized(node->getOperand(0).getType())))
    return loss;
  countLayer(node, /*onIntegers=*/true, /*hasFixedWeights=*/true, seen, loss);
  for (double &amount : loss.amounts)
    amount = -amount;
  countLayer(node, /*onIntegers=*/false, /*hasFixedWeights=*/true, seen, loss);
  return loss;
}

Work quantopt::countCastLoss(Operation *node, const SeenShapes &seen) {
  // A broadcast takes about as long again as a plain product.
  constexpr double kAdapterPasses = 2;
  Work loss;
  // Where a cast was made for it alone, that goes. Elsewhere one comes.
  auto addSide = [&](Value value, bool hasCast, Kind spared, Kind added) {
    double elements = countElements(value, seen);
    loss.add(Kind::Node, hasCast ? -1 : 1);
    loss.add(hasCast ? spared : added, hasCast ? -elements : elements);
    // So does the adapter beside that cast.
    Operation *beyond = nullptr;
    if (hasCast && spared == Kind::Quantize)
      beyond = value.getDefiningOp()->getOperand(0).getDefiningOp();
    else if (hasCast && value.hasOneUse() && value.user_begin()->hasOneUse())
      beyond = *value.user_begin()->user_begin();
    if (beyond && isAdapter(beyond))
      loss.add(Kind::FloatElement, -kAdapterPasses * elements);
    if (!isa<ConvOp>(node))
      return;
    // An input of the network has the order of a float convolution already.
    auto cast = value.getDefiningOp<QuantizeOp>();
    bool isFirst = cast && isa<BlockArgument>(cast.getInput());
    loss.add(Kind::Transpose, isFirst ? -elements : elements);
    loss.add(Kind::Reorder, isFirst ? 0 : elements);
  };
  for (Value operand : node->getOperands())
    if (isQuantized(operand.getType()) && !isConstant(operand))
      addSide(operand,
              operand.getDefiningOp<QuantizeOp>() && operand.hasOneUse(),
              Kind::Quantize, Kind::Dequantize);
  if (Value result = node->getResult(0); isQuantized(result.getType()))
    addSide(result,
            llvm::all_of(result.getUsers(), llvm::IsaPred<DequantizeOp>),
            Kind::Dequantize, Kind::Quantize);
  return loss;
}
