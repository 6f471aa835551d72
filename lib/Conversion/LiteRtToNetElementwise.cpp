//===- LiteRtToNetElementwise.cpp - LiteRT's elementwise ops and sums -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LiteRtReader.h"

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::litert;
using namespace quantopt::net;

static Placed square(const Placed &input, NetBuilder &net) {
  return net.elementwise<PowOp>({input, net.scalarLike(2, input)});
}

static Placed invertRoot(const Placed &input, NetBuilder &net) {
  return net.elementwise<ReciprocalOp>(net.elementwise<SqrtOp>(input));
}

/// The `axes` keep extent 1.
static Placed reduce(const Placed &input, ReduceKind kind, Shape axes,
                     OpReader &op) {
  if (kind == ReduceKind::Mean && input.getRank() == 4 && axes == Shape{1, 2} &&
      isa<FloatType>(op.net.getElementType(input))) {
    Value image = op.net.straighten(input.transpose(kToChannelsFirst));
    return Placed::of(op.net.create<GlobalAvgPoolOp>(image))
        .transpose(kToChannelsLast);
  }
  for (int64_t &axis : axes)
    axis = input.locate(axis);
  llvm::sort(axes);
  return op.keepOrder<ReduceOp>(input, {},
                                {op.net.makeEnum("kind", kind),
                                 op.net.makeInts("axes", axes),
                                 op.makeFlag("keep_dims")});
}

static Converted convertReduction(ReduceKind kind, OpReader &op) {
  std::optional<Shape> axes = op.getAxes(1);
  if (!axes)
    return {};
  llvm::sort(*axes);
  axes->erase(llvm::unique(*axes), axes->end());
  Placed result =
      axes->empty() ? op.read(0) : reduce(op.read(0), kind, *axes, op);
  return op.getInt("keep_dims") != 0 ? Converted{result}
                                     : op.dropAxes(result, *axes);
}

static Converted convertArgMax(bool findsSmallest, OpReader &op) {
  std::optional<int64_t> axis = op.getAxis(1);
  if (!axis)
    return {};
  Placed input = op.read(0);
  SmallVector<NamedAttribute> attributes{
      op.net.makeInt("axis", input.locate(*axis))};
  if (findsSmallest)
    attributes.push_back(op.makeFlag("smallest"));
  Value indices =
      op.net.create(ArgMaxOp::getOperationName(), op.net.arrange(input),
                    attributes, op.net.builder.getI64Type());
  return op.dropAxes({indices, input.order}, *axis);
}

static Converted convertSoftmax(bool isLog, OpReader &op) {
  Placed input = op.read(0);
  if (input.getRank() == 0)
    return {};
  if (float beta = op.getFloat("beta"); !isLog && beta != 1)
    input = op.net.elementwise<MulOp>({input, op.net.scalarLike(beta, input)});
  SmallVector<NamedAttribute> attributes{
      op.net.makeInt("axis", input.locate(std::ssize(input.order) - 1))};
  if (isLog)
    attributes.push_back(op.makeFlag("log"));
  return {op.keepOrder<SoftmaxOp>(input, {}, attributes)};
}

static Converted convertL2Normalization(OpReader &op) {
  constexpr double kLeastLength = 1e-6;
  Placed input = op.read(0);
  if (input.getRank() == 0)
    return {};
  NetBuilder &net = op.net;
  Placed length = net.elementwise<SqrtOp>(reduce(
      square(input, net), ReduceKind::Sum, {std::ssize(input.order) - 1}, op));
  length =
      net.elementwise<MaxOp>({length, net.scalarLike(kLeastLength, length)});
  return op.activate(net.elementwise<DivOp>({input, length}));
}

static Converted convertCumSum(OpReader &op) {
  std::optional<int64_t> axis = op.getAxis(1);
  if (!axis)
    return {};
  Placed input = op.read(0);
  SmallVector<NamedAttribute> attributes{
      op.net.makeInt("axis", input.locate(*axis))};
  for (StringRef flag : {"exclusive", "reverse"})
    if (op.getInt(flag) != 0)
      attributes.push_back(op.makeFlag(flag));
  return {op.keepOrder<CumSumOp>(input, {}, attributes)};
}

static Converted convertSelect(OpReader &op) {
  Placed condition = op.read(0);
  Placed chosen = op.read(1);
  // SELECT, unlike SELECT_V2, lets a vector choose along the first axis.
  if (op.op.getOpType() == "SELECT" && condition.getRank() == 1 &&
      chosen.getRank() > 1) {
    Shape shape = condition.getShape();
    shape.resize(chosen.getRank(), 1);
    condition = op.net.reshape(condition, shape);
  }
  return {op.net.elementwise(SelectOp::getOperationName(),
                             {condition, chosen, op.read(2)}, {},
                             op.net.getElementType(chosen))};
}

static void addUnary(OpConversions &all) {
  auto add = [&](StringRef name, auto convert) {
    all[name] = {1, [=](OpReader &op) -> Converted {
                   return {convert(op.read(0), op)};
                 }};
  };
  for (SameOp same : kUnaryOps)
    add(same.litert, [=](const Placed &x, OpReader &op) {
      return op.net.elementwise(same.net, x);
    });
  // `convertOp` casts each result to its type, so these ops need nothing more.
  for (StringRef name : {"CAST", "DENSIFY", "DEQUANTIZE", "QUANTIZE"})
    add(name, [](const Placed &x, OpReader &) { return x; });
  for (auto [name, bounds] : {std::pair<StringRef, Clamp>("RELU", {.min = 0}),
                              {"RELU6", {0, 6}},
                              {"RELU_N1_TO_1", {-1, 1}},
                              {"RELU_0_TO_1", {0, 1}}})
    add(name, [bounds](const Placed &x, OpReader &op) {
      return op.clamp(x, bounds);
    });
  add("SQUARE",
      [](const Placed &x, OpReader &op) { return square(x, op.net); });
  add("RSQRT",
      [](const Placed &x, OpReader &op) { return invertRoot(x, op.net); });
  add("LOGICAL_NOT", [](const Placed &x, OpReader &op) {
    return op.net.compare(Predicate::Equal, x, op.net.scalarLike(0, x));
  });
  add("LEAKY_RELU", [](const Placed &x, OpReader &op) {
    return op.net.elementwise<LeakyReluOp>(
        x, NamedAttribute(
               "alpha", op.net.builder.getF32FloatAttr(op.getFloat("alpha"))));
  });
  add("GELU", [](const Placed &x, OpReader &op) {
    return op.getInt("approximate") != 0
               ? op.net.elementwise<GeluOp>(x, op.makeFlag("approximate"))
               : op.net.elementwise<GeluOp>(x);
  });
}

static void addBinary(OpConversions &all) {
  auto add = [&](StringRef name, auto convert) {
    all[name] = {2, [=](OpReader &op) {
                   Placed lhs = op.read(0);
                   return op.activate(convert(lhs, op.read(1), op.net));
                 }};
  };
  auto addSame = [&](SameOp same) {
    add(same.litert, [=](const Placed &a, const Placed &b, NetBuilder &net) {
      return net.elementwise(same.net, {a, b});
    });
  };
  llvm::for_each(kBinaryOps, addSame);
  addSame(pairWith<MinOp>("LOGICAL_AND"));
  addSame(pairWith<MaxOp>("LOGICAL_OR"));
  for (auto [index, name] : llvm::enumerate(kComparisons))
    add(name, [predicate = static_cast<Predicate>(index)](
                  const Placed &a, const Placed &b, NetBuilder &net) {
      return net.compare(predicate, a, b);
    });
  for (auto [name, predicate] : {std::pair("GREATER", Predicate::Less),
                                 {"GREATER_EQUAL", Predicate::LessOrEqual}})
    add(name, [predicate](const Placed &a, const Placed &b, NetBuilder &net) {
      return net.compare(predicate, b, a);
    });
  add("SQUARED_DIFFERENCE",
      [](const Placed &a, const Placed &b, NetBuilder &net) {
        return square(net.elementwise<SubOp>({a, b}), net);
      });
  add("FLOOR_DIV", [](const Placed &a, const Placed &b, NetBuilder &net) {
    if (isa<FloatType>(net.getElementType(a)))
      return net.elementwise<FloorOp>(net.elementwise<DivOp>({a, b}));
    return net.elementwise<DivOp>(
        {net.elementwise<SubOp>({a, net.elementwise<ModOp>({a, b})}), b});
  });
}

void litert::addElementwise(OpConversions &conversions) {
  addUnary(conversions);
  addBinary(conversions);
  for (auto [index, name] : llvm::enumerate(kReductions))
    conversions[name] = {
        2, std::bind_front(convertReduction, static_cast<ReduceKind>(index))};
  conversions["REDUCE_ALL"] = conversions.lookup("REDUCE_MIN");
  conversions["REDUCE_ANY"] = conversions.lookup("REDUCE_MAX");
  conversions["ARG_MAX"] = {2, std::bind_front(convertArgMax, false)};
  conversions["ARG_MIN"] = {2, std::bind_front(convertArgMax, true)};
  conversions["SOFTMAX"] = {1, std::bind_front(convertSoftmax, false)};
  conversions["LOG_SOFTMAX"] = {1, std::bind_front(convertSoftmax, true)};
  conversions["L2_NORMALIZATION"] = {1, convertL2Normalization};
  conversions["CUMSUM"] = {2, convertCumSum};
  for (StringRef name : {"SELECT", "SELECT_V2"})
    conversions[name] = {3, convertSelect};
  conversions["ADD_N"] = {
      1, [](OpReader &op) -> Converted {
        Placed sum = op.read(0);
        for (size_t index = 1; op.getOperand(index); ++index)
          sum = op.net.elementwise<AddOp>({sum, op.read(index)});
        return {sum};
      }};
}
