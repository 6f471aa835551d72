//===- ImportCrop.cpp - TensorFlow's crop and resize ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using namespace quantopt::net;

/// Resamples one axis of `x` to `length`, between the fractions `from` and `to`
/// of its extent. Returns a mask of the positions that lie inside the input.
static Value cropAxis(NodeReader &node, Value &x, int64_t axis, Value from,
                      Value to, Value length, Composer &c) {
  auto toReal = [&](Value value) { return c.cast(value, ElementType::F32); };
  Value last = c.withScalar<SubOp>(toReal(c.extent(x, axis)), 1);
  Value gaps = c.withScalar<SubOp>(toReal(length), 1);
  Value zero = node.createScalar(0, last);
  Value span = c.op<SubOp>({to, from});
  Value offsets = c.select(
      c.compare(zero, Predicate::Less, gaps),
      c.op<DivOp>(
          {c.op<MulOp>({c.op<MulOp>({toReal(c.countTo(length)), span}), last}),
           gaps}),
      c.withScalar<MulOp>(c.op<MulOp>({span, last}), 0.5));
  Value exact = c.op<AddOp>({c.op<MulOp>({from, last}), offsets});
  Value at = c.op<MinOp>({c.op<MaxOp>({exact, zero}), last});
  auto pick = [&](Value indices) {
    return c.gather(x, c.cast(indices, ElementType::I64), axis);
  };
  int64_t numAfter = getRank(x) - axis - 1;
  if (node.getString("mode", "nearest") == "nearest") {
    StringRef rounding =
        node.getChoice("nearest_mode", {"round_prefer_floor",
                                        "round_prefer_ceil", "floor", "ceil"});
    double shift = !rounding.starts_with("round") ? 0
                   : rounding.ends_with("floor")  ? -0.5
                                                  : 0.5;
    Value shifted = c.withScalar<AddOp>(at, shift);
    x = pick(shift < 0 || rounding == "ceil" ? c.op<CeilOp>(shifted)
                                             : c.op<FloorOp>(shifted));
  } else {
    Value below = c.op<FloorOp>(at);
    Value low = pick(below);
    Value rise = c.op<SubOp>({pick(c.op<CeilOp>(at)), low});
    x = c.op<AddOp>(
        {low, c.op<MulOp>(
                  {rise, c.alignVector(c.op<SubOp>({at, below}), numAfter)})});
  }
  return c.alignVector(c.compare(at, Predicate::Equal, exact), numAfter);
}

Expected<Value> onnx::importCropAndResize(NodeReader &node) {
  for (StringRef name : {"coordinate_transformation_mode", "cubic_coeff_a",
                         "exclude_outside", "nearest_mode"})
    node.ignore(name);
  node.require("antialias", 0);
  if (node.getString("mode", "") == "cubic" ||
      node.getString("keep_aspect_ratio_policy", "stretch") != "stretch")
    return unsupported("'tf_crop_and_resize' is supported only for a plain "
                       "nearest or linear resize");
  bool hasSizes = node.hasElements(3);
  if (!node.hasElements(1) || (!hasSizes && !node.hasElements(2)))
    return makeError("needs a region, and scales or sizes");
  Composer c(node);
  Value x = c.cast(node.getInput(0), ElementType::F32);
  Shape axes = wrapAxes(node.getInts("axes"), getRank(x));
  if (llvm::any_of(
          axes, [&](int64_t axis) { return axis < 0 || axis >= getRank(x); }))
    return makeError("has axes that its input lacks");
  if (axes.empty())
    llvm::append_range(axes, llvm::seq(getRank(x)));
  auto entry = [&](Value vector, int64_t at) {
    return c.slice(vector, 0, c.ints(at), c.ints(at + 1));
  };
  Value region = c.cast(node.getInput(1), ElementType::F32);
  Value fill = node.createScalar(node.getFloat("extrapolation_value", 0), x);
  Value isInside = node.createConstant(Tensor::copyOf<bool>({}, true));
  for (int64_t index : llvm::seq(std::ssize(axes))) {
    Value length = entry(node.getInput(hasSizes ? 3 : 2), index);
    if (!hasSizes)
      length = c.cast(c.op<MulOp>({length, c.cast(c.extent(x, axes[index]),
                                                  ElementType::F32)}),
                      ElementType::I64);
    isInside = c.op<MinOp>(
        {isInside,
         cropAxis(node, x, axes[index], entry(region, index),
                  entry(region, std::ssize(axes) + index), length, c)});
  }
  return c.finish(c.castLike(c.select(isInside, x, fill), node.getInput(0)));
}
