//===- ImportAttention.cpp - Attention and rotary embeddings --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using net::Predicate;

/// From `[batch, time, heads * size]` to `[batch, time, heads, size]`.
static Value splitHeads(Value x, int64_t heads, Composer &c) {
  int64_t width = net::getTensorType(x).getShape().back();
  return c.reshape(
      x, c.ints({0, 0, heads, isDynamic(width) ? -1 : width / heads}));
}

/// Gives each of the query's heads its own copy.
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

/// What is added to the scores; null if nothing.
static Value createMask(NodeReader &node, Value query, Value key, Composer &c) {
  Value mask;
  auto add = [&](Value term) {
    mask = mask ? c.op<net::AddOp>({mask, term}) : term;
  };
  auto toAdditive = [&](Value isSeen) {
    return c.select(isSeen, node.createScalar(0, query),
                    node.createScalar(-INFINITY, query));
  };
  Value length = c.extent(key, 2);
  if (Value given = node.getInput(3); given && getRank(given) > 0) {
    ElementType type = net::getStorageType(given.getType());
    given = type == ElementType::Bool
                ? toAdditive(given)
                : c.cast(given, net::getStorageType(query.getType()));
    // From opset 24, it may stop short of the keys.
    int64_t rank = getRank(node.getInput(3));
    if (node.getOpset() >= 24)
      given = c.op<net::PadOp>(
          {given,
           c.concat({c.ints(Shape(2 * rank - 1, 0)),
                     c.op<net::SubOp>({length, c.extent(given, rank - 1)})},
                    0)},
          {node.makeEnum("mode", net::PadMode::Constant),
           {"value", node.builder.getF64FloatAttr(-INFINITY)}});
    add(given);
  }
  if (node.getInt("is_causal", 0)) {
    Value times = c.countTo(c.extent(query, 2));
    if (node.getInput(4))
      times = c.op<net::AddOp>({times, c.extent(node.getInput(4), 2)});
    add(toAdditive(c.compare(c.countTo(length), Predicate::LessOrEqual,
                             c.unsqueeze(times, 1))));
  }
  if (Value lengths = node.getInput(6))
    add(toAdditive(c.compare(c.countTo(length), Predicate::Less,
                             c.unsqueeze(lengths, {1, 2, 3}))));
  return mask;
}

/// ONNX first put the soft cap after the mask, which lets masked tokens back
/// in, and then corrected the order. This rules them out again, and leaves
/// biases under the cap, where ONNX Runtime 1.24 has them.
static Value maskAgain(Value capped, Value mask, Composer &c) {
  constexpr double kLargestBias = 1000;
  return c.op<net::AddOp>(
      {capped, c.withScalar<net::MinOp>(
                   c.withScalar<net::AddOp>(mask, kLargestBias), 0)});
}

static Expected<Value> importAttention(NodeReader &node) {
  // We always compute it in f32.
  node.ignore("softmax_precision");
  Composer c(node);
  SmallVector<Value> operands(node.getInputs().take_front(3));
  int64_t rank = getRank(operands[0]);
  int64_t heads[] = {node.getInt("q_num_heads", 0),
                     node.getInt("kv_num_heads", 0)};
  if (!llvm::all_equal(llvm::map_range(operands, getRank)) ||
      (rank != 4 && (rank != 3 || std::min(heads[0], heads[1]) < 1)))
    return makeError("the query, key and value need rank 4, or rank 3 and "
                     "their numbers of heads");
  for (auto [index, operand] : llvm::enumerate(operands)) {
    if (rank == 3)
      operand =
          c.transpose(splitHeads(operand, heads[index != 0], c), {0, 2, 1, 3});
    if (index != 0 && node.getInput(3 + index))
      operand = c.concat({node.getInput(3 + index), operand}, 2);
    QO_TRY(c.finish(node.getInput(0)).takeError());
  }
  Value query = operands[0];
  ElementType type = net::getStorageType(query.getType());
  std::optional<float> given = node.findFloat("scale");
  Value scale =
      given ? node.createScalar(*given, query)
            : c.cast(c.withScalar<net::PowOp>(
                         c.cast(c.extent(query, 3), ElementType::F32), -0.5),
                     type);
  Value keys = c.transpose(repeatHeads(operands[1], query, c), {0, 1, 3, 2});
  // Halves may overflow before they are scaled.
  bool scalesFirst = type == ElementType::F16;
  auto prescale = [&](Value x) {
    return scalesFirst ? c.op<net::MulOp>({x, c.op<net::SqrtOp>(scale)}) : x;
  };
  Value scores = c.op<net::MatMulOp>({prescale(query), prescale(keys)});

  // What each `qk_matmul_output_mode` shows.
  SmallVector<Value> stages{scalesFirst ? scores
                                        : c.op<net::MulOp>({scores, scale})};
  Value mask = createMask(node, query, operands[1], c);
  stages.push_back(mask ? c.op<net::AddOp>({stages.back(), mask})
                        : stages.back());
  float cap = node.getFloat("softcap", 0);
  stages.push_back(
      cap > 0
          ? c.withScalar<net::MulOp>(
                c.op<net::TanhOp>(c.withScalar<net::DivOp>(stages.back(), cap)),
                cap)
          : stages.back());
  stages.push_back(c.op<net::SoftmaxOp>(
      cap > 0 && mask ? maskAgain(stages.back(), mask, c) : stages.back(),
      node.makeInt("axis", 3)));
  int64_t mode = node.getInt("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3)
    return makeError("'qk_matmul_output_mode' cannot be {0}", mode);
  node.moreOutputs = {operands[1], operands[2], stages[mode]};
  Value result = c.mainOp<net::MatMulOp>(
      {stages.back(), repeatHeads(operands[2], query, c)});
  if (rank == 3)
    result = c.reshape(c.transpose(result, {0, 2, 1, 3}), c.ints({0, 0, -1}));
  return c.finish(result);
}

static Expected<Value> importRotaryEmbedding(NodeReader &node) {
  Composer c(node);
  Value input = node.getInput(0);
  int64_t heads = node.getInt("num_heads", 0);
  if (getRank(input) != 4 && (getRank(input) != 3 || heads < 1))
    return makeError("the input needs rank 4, or rank 3 and 'num_heads'");
  Value x = getRank(input) == 3 ? splitHeads(input, heads, c) : input;
  int64_t width = node.getInt("rotary_embedding_dim", 0);
  Value end = width == 0 ? c.extent(x, 3) : c.ints(width);
  Value half = c.withScalar<net::DivOp>(end, 2);
  auto readAngles = [&](Value cache) {
    if (node.getInput(3))
      cache = c.op<net::GatherOp>({cache, node.getInput(3)},
                                  node.makeInt("axis", 0));
    return c.unsqueeze(c.slice(cache, 2, c.ints(0), half),
                       getRank(input) == 3 ? 2 : 1);
  };
  Value cos = readAngles(node.getInput(1));
  Value sin = readAngles(node.getInput(2));
  bool isInterleaved = node.getInt("interleaved", 0) != 0;
  Value a = isInterleaved ? c.slice(x, 3, c.ints(0), end, 2)
                          : c.slice(x, 3, c.ints(0), half);
  Value b = isInterleaved ? c.slice(x, 3, c.ints(1), end, 2)
                          : c.slice(x, 3, half, end);
  Value real = c.op<net::SubOp>(
      {c.op<net::MulOp>({cos, a}), c.op<net::MulOp>({sin, b})});
  Value imaginary = c.op<net::AddOp>(
      {c.op<net::MulOp>({sin, a}), c.op<net::MulOp>({cos, b})});
  Value result =
      isInterleaved
          ? c.reshape(
                c.concat({c.unsqueeze(real, 4), c.unsqueeze(imaginary, 4)}, 4),
                {c.ints({0, 0, 0}), end})
          : c.concat({real, imaginary}, 3);
  if (width != 0)
    result = c.concat({result, c.slice(x, 3, end, c.ints(INT64_MAX))}, 3);
  return c.finish(getRank(input) == 3 ? c.reshapeLike(result, input) : result);
}

void onnx::addAttentionImporters(ImporterTable &table) {
  table["Attention"] = {3, 7, importAttention};
  table["RotaryEmbedding"] = {3, 4, importRotaryEmbedding};
}
