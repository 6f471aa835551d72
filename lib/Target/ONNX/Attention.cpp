//===- Attention.cpp - The parts of all attention ops ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using net::Predicate;

Expected<int64_t> onnx::getHeads(NodeReader &node, StringRef attribute) {
  int64_t heads = node.getInt(attribute, 0);
  if (heads < 1)
    return makeError("'{0}' must be positive", attribute);
  return heads;
}

std::optional<float> onnx::getScale(NodeReader &node) {
  float scale = node.getFloat("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

std::array<Value, 3> onnx::splitThree(Value x, ShapeRef lengths, Composer &c) {
  std::array<Value, 3> parts;
  int64_t start = 0;
  for (auto [part, length] : llvm::zip_equal(parts, lengths)) {
    part = c.slice(x, getRank(x) - 1, c.ints(start), c.ints(start + length));
    start += length;
  }
  return parts;
}

Value onnx::splitHeads(Value x, int64_t heads, Composer &c) {
  int64_t width = net::getTensorType(x).getShape().back();
  return c.reshape(
      x, c.ints({0, 0, heads, isDynamic(width) ? -1 : width / heads}));
}

Value onnx::toHeads(Value x, int64_t heads, Composer &c) {
  return c.transpose(splitHeads(x, heads, c), {0, 2, 1, 3});
}

Value onnx::fromHeads(Value x, Composer &c) {
  ShapeRef shape = net::getTensorType(x).getShape();
  bool isKnown = shape.size() == 4 && isStatic({shape[1], shape[3]});
  return c.reshape(c.transpose(x, {0, 2, 1, 3}),
                   c.ints({0, 0, isKnown ? shape[1] * shape[3] : -1}));
}

Value onnx::rotate(Value x, Value cos, Value sin, Value width,
                   bool isInterleaved, Composer &c) {
  Value half = c.withScalar<net::DivOp>(width, 2);
  Value a = isInterleaved ? c.slice(x, 3, c.ints(0), width, 2)
                          : c.slice(x, 3, c.ints(0), half);
  Value b = isInterleaved ? c.slice(x, 3, c.ints(1), width, 2)
                          : c.slice(x, 3, half, width);
  Value real = c.op<net::SubOp>(
      {c.op<net::MulOp>({cos, a}), c.op<net::MulOp>({sin, b})});
  Value imaginary = c.op<net::AddOp>(
      {c.op<net::MulOp>({sin, a}), c.op<net::MulOp>({cos, b})});
  Value result =
      isInterleaved
          ? c.reshape(
                c.concat({c.unsqueeze(real, 4), c.unsqueeze(imaginary, 4)}, 4),
                {c.ints({0, 0, 0}), width})
          : c.concat({real, imaginary}, 3);
  if (result.getType() == x.getType() &&
      !isDynamic(net::getTensorType(x).getShape().back()))
    return result;
  return c.concat({result, c.slice(x, 3, width, c.ints(INT64_MAX))}, 3);
}

/// Repeats the heads of grouped keys or values, so that each head of the query
/// has a copy.
static Value repeatHeads(Value x, Value query, Composer &c) {
  int64_t own = net::getTensorType(x).getDimSize(1);
  if (own == 1 ||
      (!isDynamic(own) && own == net::getTensorType(query).getDimSize(1)))
    return x;
  Value times = c.op<net::DivOp>({c.extent(query, 1), c.extent(x, 1)});
  Value copies = c.op<net::ExpandOp>(
      {c.unsqueeze(x, 2), c.concat({times, c.ints({1, 1})}, 0)});
  return c.reshape(copies,
                   {c.extent(x, 0), c.extent(query, 1), c.extents(x, 2, 4)});
}

void Attention::addBias(Value term) {
  bias = bias ? c.op<net::AddOp>({bias, term}) : term;
}

void Attention::allow(Value isSeen, double penalty) {
  addBias(c.select(isSeen, node.createScalar(0, query),
                   node.createScalar(penalty, query)));
}

void Attention::allowWindow(Value offset, int64_t before, int64_t after) {
  Value count = c.extent(query, 2);
  Value times = c.countTo(count);
  if (lastSeesAll)
    times = c.select(
        c.compare(c.withScalar<net::AddOp>(times, 1), Predicate::Less, count),
        times, c.extent(key, 2));
  times = c.unsqueeze(times, 1);
  if (offset)
    times = c.op<net::AddOp>({times, c.unsqueeze(offset, {1, 2, 3})});
  Value keys = c.countTo(c.extent(key, 2));
  if (after >= 0)
    allow(c.compare(keys, Predicate::LessOrEqual,
                    c.op<net::AddOp>({times, c.ints(after)})));
  if (before >= 0)
    allow(c.compare(c.op<net::SubOp>({times, c.ints(before)}),
                    Predicate::LessOrEqual, keys));
}

void Attention::allowLengths(Value lengths, double penalty) {
  allow(c.compare(c.countTo(c.extent(key, 2)), Predicate::Less,
                  c.unsqueeze(c.cast(lengths, ElementType::I64), {1, 2, 3})),
        penalty);
}

Value Attention::computeScores() {
  Value factor = scale
                     ? node.createConstant(Tensor::copyOf<float>({}, *scale))
                     : c.withScalar<net::PowOp>(
                           c.cast(c.extent(query, 3), ElementType::F32), -0.5);
  Value keys = c.transpose(repeatHeads(key, query, c), {0, 1, 3, 2});
  if (!isHalf(net::getStorageType(query.getType())))
    return c.op<net::MulOp>(
        {c.op<net::MatMulOp>({query, keys}), c.castLike(factor, query)});
  // In 16 bits the unscaled product may overflow, so both sides are scaled
  // first.
  factor = c.castLike(c.op<net::SqrtOp>(factor), query);
  return c.op<net::MatMulOp>(
      {c.op<net::MulOp>({query, factor}), c.op<net::MulOp>({keys, factor})});
}

Value Attention::attend(Value value) {
  Value scores = stages.emplace_back(computeScores());
  if (cap > 0)
    scores = c.withScalar<net::MulOp>(
        c.op<net::TanhOp>(c.withScalar<net::DivOp>(scores, cap)), cap);
  stages.push_back(scores);
  stages.push_back(bias ? c.op<net::AddOp>({scores, bias}) : scores);

  Value zero = node.createScalar(0, query);
  Value seesAny;
  if (bias && mayHideAll) {
    seesAny =
        c.compare(node.createScalar(-INFINITY, query), Predicate::Less,
                  c.reduce(bias, net::ReduceKind::Max, getRank(bias) - 1));
    scores = c.op<net::AddOp>({scores, c.select(seesAny, bias, zero)});
  } else {
    scores = stages.back();
  }
  if (sink)
    scores = c.concat(
        {scores,
         c.op<net::ExpandOp>(
             {sink, c.concat({c.extents(scores, 0, 3), c.ints(1)}, 0)})},
        3);
  Value probabilities = c.op<net::SoftmaxOp>(scores, node.makeInt("axis", 3));
  if (sink)
    probabilities = c.slice(probabilities, 3, c.ints(0), c.ints(-1));
  auto guard = [&](Value rows) {
    return seesAny ? c.select(seesAny, rows, zero) : rows;
  };
  stages.push_back(guard(probabilities));
  return guard(
      c.mainOp<net::MatMulOp>({probabilities, repeatHeads(value, query, c)}));
}
