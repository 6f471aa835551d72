//===- ChannelLinks.cpp - What channel factors pass through ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;

using Links = SmallVector<ChannelLink, 2>;

/// Whether `operand` has the rank of the result, and its extent along `axis`.
static bool keepsChannels(Operation *op, unsigned operand, size_t axis) {
  ShapeRef from = getTensorType(op->getOperand(operand)).getShape();
  ShapeRef to = getTensorType(op->getResult(0)).getShape();
  return from.size() == to.size() && !isDynamic(to[axis]) &&
         from[axis] == to[axis];
}

static Links linkInputIf(bool commutes) {
  return commutes ? Links{{0}} : Links();
}

Links ClampOp::getChannelLinks(size_t) {
  return linkInputIf(isScaleFree(toClamp(getBoundsAttr())));
}

Links LeakyReluOp::getChannelLinks(size_t) { return linkInputIf(true); }

Links PReluOp::getChannelLinks(size_t axis) {
  return linkInputIf(keepsChannels(*this, 0, axis));
}

Links AddOp::getChannelLinks(size_t axis) {
  if (isScaleFree(toClamp(getClampAttr())) && keepsChannels(*this, 0, axis) &&
      keepsChannels(*this, 1, axis))
    return {{0}, {1}};
  return {};
}

/// The factor passes through the side that is not a constant or a gate.
Links MulOp::getChannelLinks(size_t axis) {
  // In a gated layer, only the side without the activation can take a factor.
  bool prefersRight = getRhs().getDefiningOp<MatMulOp>() &&
                      getLhs().getDefiningOp<UnaryOpInterface>();
  for (unsigned side : {prefersRight, !prefersRight})
    if (keepsChannels(*this, side, axis) && !isConstant(getOperand(side)) &&
        getTensorType(getOperand(side)).getShape() == getType().getShape())
      return {{side}};
  return {};
}

Links MaxPoolOp::getChannelLinks(size_t axis) { return linkInputIf(axis == 1); }

Links AvgPoolOp::getChannelLinks(size_t axis) { return linkInputIf(axis == 1); }

Links GlobalAvgPoolOp::getChannelLinks(size_t axis) {
  return linkInputIf(axis == 1);
}

Links ResizeOp::getChannelLinks(size_t axis) {
  Tensor target = getConstant(getTarget());
  bool keepsAxis = !isF32Tensor(getTarget()) ||
                   (target && target.getValues<float>()[axis] == 1);
  return linkInputIf(keepsAxis && keepsChannels(*this, 0, axis));
}

Links PadOp::getChannelLinks(size_t axis) {
  Tensor pads = getConstant(getPads());
  return linkInputIf(pads && pads.getValues<int64_t>()[axis] == 0 &&
                     getScaleRule() == ScaleRule::Shared &&
                     keepsChannels(*this, 0, axis));
}

Links FlattenOp::getChannelLinks(size_t axis) {
  ShapeRef shape = getInput().getType().getShape();
  return linkInputIf(axis == 1 && getAxis() == 1 && shape.size() >= 2 &&
                     getNumElements(shape.drop_front(2)) == 1);
}

Links ConcatOp::getChannelLinks(size_t axis) {
  Links links;
  int64_t offset = 0;
  for (auto [index, input] : llvm::enumerate(getInputs())) {
    int64_t extent = getTensorType(input).getDimSize(axis);
    if (isDynamic(extent))
      return {};
    links.push_back({static_cast<unsigned>(index), offset});
    if (axis == getAxis())
      offset += extent;
  }
  return links;
}
