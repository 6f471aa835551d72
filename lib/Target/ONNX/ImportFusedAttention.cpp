//===- ImportFusedAttention.cpp - ONNX Runtime's attention ops ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Composites.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using net::Predicate;

static Expected<int64_t> getHeads(NodeReader &node, StringRef attribute) {
  int64_t heads = node.getInt(attribute, 0);
  if (heads < 1)
    return makeError("'{0}' must be positive", attribute);
  return heads;
}

/// These ops take a scale of 0 for none.
static std::optional<float> getScale(NodeReader &node) {
  float scale = node.getFloat("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

/// Splits the last axis into three parts of these lengths.
static std::array<Value, 3> splitThree(Value x, ShapeRef lengths, Composer &c) {
  std::array<Value, 3> parts;
  int64_t start = 0;
  for (auto [part, length] : llvm::zip_equal(parts, lengths)) {
    part = c.slice(x, getRank(x) - 1, c.ints(start), c.ints(start + length));
    start += length;
  }
  return parts;
}

/// A vector holds the number of each batch's keys. Other masks hold 0 for a
/// hidden key.
static void addPaddingMask(NodeReader &node, Value mask, Attention &attention,
                           Composer &c) {
  float penalty = node.getFloat("mask_filter_value", -10000);
  if (mask && getRank(mask) == 1)
    attention.allowLengths(mask, penalty);
  else if (mask)
    attention.allow(c.unsqueeze(c.compare(node.createScalar(0, mask),
                                          Predicate::Less, mask),
                                getRank(mask) == 2 ? Shape{1, 2} : Shape{1}),
                    penalty);
}

static Expected<Value> importMultiHead(NodeReader &node) {
  node.requireAbsent(8);
  QO_ASSIGN(int64_t heads, getHeads(node, "num_heads"));
  Composer c(node);
  SmallVector<Value> operands(node.getInputs().take_front(3));
  if (getRank(operands[0]) != 3)
    return makeError("the query needs rank 3");
  Value start = c.ints(0);
  for (auto [index, operand] : llvm::enumerate(operands)) {
    // Keys and values that come by heads have their bias already.
    if (getRank(operand) == 3 && node.getInput(3)) {
      Value end = c.op<net::AddOp>({start, c.extent(operand, 2)});
      operand =
          c.op<net::AddOp>({operand, c.slice(node.getInput(3), 0,
                                             std::exchange(start, end), end)});
    }
    if (getRank(operand) == 3)
      operand = toHeads(operand, heads, c);
    if (index != 0 && node.getInput(5 + index))
      operand = c.concat({node.getInput(5 + index), operand}, 2);
    QO_TRY(c.check());
    if (getRank(operand) != 4)
      return makeError("the key and the value need rank 3 or 4");
  }

  Attention attention(node, c, operands[0], operands[1]);
  attention.scale = getScale(node);
  addPaddingMask(node, node.getInput(4), attention, c);
  if (node.getInput(5))
    attention.addBias(node.getInput(5));
  if (node.getInt("unidirectional", 0))
    attention.allowWindow(
        node.getInput(6) ? c.extent(node.getInput(6), 2) : Value(), -1, 0);
  node.moreOutputs = {operands[1], operands[2]};
  return c.finish(fromHeads(attention.attend(operands[2]), c));
}

/// A MultiHeadAttention for the projected `operands` of the Attention `node`.
static Expected<SmallVector<Value>>
createMultiHead(NodeReader &node, ArrayRef<Value> operands, bool hasPresent) {
  NodeProto inner;
  inner.set_domain(kMicrosoft.str());
  inner.set_op_type("MultiHeadAttention");
  for (StringRef name :
       {"num_heads", "scale", "mask_filter_value", "unidirectional"})
    if (const AttributeProto *attribute = node.find(name))
      *inner.add_attribute() = *attribute;
  while (!operands.back())
    operands = operands.drop_back();
  for (Value operand : operands)
    inner.add_input(operand ? "input" : "");
  while (inner.output_size() < (hasPresent ? 3 : 1))
    inner.add_output("output");
  return importKnown(
      node.context,
      node.context.importers.at("com.microsoft.MultiHeadAttention"), inner,
      node.getName().str(), operands);
}

/// The vector of an Attention may go on with where each batch's keys start,
/// which a MultiHeadAttention cannot take.
static Value readMask(NodeReader &node, Composer &c) {
  Value mask = node.getInput(3);
  // A sum of a mask's rows has no starts.
  if (!mask || getRank(mask) != 1 ||
      isa_and_nonnull<net::CompositeOp, net::ReduceOp>(
          node.context.outerValues.lookup_or(mask, mask).getDefiningOp()))
    return mask;
  Value batch = c.extent(node.getInput(0), 0);
  Value length = c.extent(node.getInput(0), 1);
  if (node.getInput(4))
    length = c.op<net::AddOp>({length, c.extent(node.getInput(4), 3)});
  Value bounds = c.unsqueeze(c.resize(c.cast(mask, ElementType::I64), 0,
                                      c.withScalar<net::MulOp>(batch, 2)),
                             1);
  Value keys = c.countTo(length);
  return c.cast(
      c.op<net::MinOp>({c.compare(keys, Predicate::Less,
                                  c.slice(bounds, 0, c.ints(0), batch)),
                        c.compare(c.slice(bounds, 0, batch, c.ints(INT64_MAX)),
                                  Predicate::LessOrEqual, keys)}),
      ElementType::I32);
}

/// It opens into three matmuls and a MultiHeadAttention, which stays fused.
static Expected<Value> importAttention(NodeReader &node) {
  node.requireAbsent(6);
  node.require("do_rotary", 0);
  node.require("past_present_share_buffer", 0);
  node.ignore("rotary_embedding_dim");
  ShapeRef shape = net::getTensorType(node.getInput(1)).getShape();
  if (shape.size() != 2 || !isStatic(shape) || getRank(node.getInput(0)) != 3 ||
      (node.getInput(4) && getRank(node.getInput(4)) != 5))
    return makeError("needs an input of rank 3, static weights of rank 2, and "
                     "a past of rank 5");
  Shape widths = node.getInts("qkv_hidden_sizes");
  if (widths.empty())
    widths.assign(3, shape[1] / 3);
  if (widths.size() != 3 || !llvm::all_of(widths, [&](int64_t each) {
        return each > 0 && each < shape[1];
      }))
    return makeError("'qkv_hidden_sizes' does not go with the weights");

  Composer c(node);
  std::array<Value, 3> weights = splitThree(node.getInput(1), widths, c);
  std::array<Value, 3> biases = node.getInput(2)
                                    ? splitThree(node.getInput(2), widths, c)
                                    : std::array<Value, 3>();
  SmallVector<Value> operands;
  for (auto [role, matrix, bias] : llvm::zip_equal(
           std::array{".query", ".key", ".value"}, weights, biases)) {
    QO_ASSIGN(Value product, c.finish(c.mainOp<net::MatMulOp>(
                                 {node.getInput(0), matrix, bias})));
    net::setNodeName(product.getDefiningOp(), node.getName() + role);
    operands.push_back(product);
  }
  operands.append({Value(), readMask(node, c), node.getInput(5)});
  if (Value past = node.getInput(4))
    for (int64_t half : {0, 1})
      operands.push_back(c.gather(
          past, node.createConstant(Tensor::copyOf<int64_t>({}, half))));
  // ONNX Runtime gives a present only for a past.
  bool hasPresent = node.wantsOutput(1);
  if (hasPresent && !node.getInput(4))
    for (Value projected : {operands[1], operands[2]})
      operands.push_back(
          c.slice(toHeads(projected,
                          std::max<int64_t>(node.getInt("num_heads", 1), 1), c),
                  2, c.ints(0), c.ints(0)));
  QO_TRY(c.check());
  QO_ASSIGN(SmallVector<Value> results,
            createMultiHead(node, operands, hasPresent));
  if (hasPresent)
    node.moreOutputs = {
        c.concat({c.unsqueeze(results[1], 0), c.unsqueeze(results[2], 0)}, 0)};
  return c.finish(results.front());
}

namespace {

/// The angles of `[batch or 1, time]` positions.
struct Rotation {
  Value cos, sin, width;
  bool isInterleaved;

  /// They fit an operand whose heads run along `headAxis`.
  static Rotation at(Value positions, Value cos, Value sin, int64_t headAxis,
                     bool isInterleaved, Composer &c) {
    return {c.unsqueeze(c.gather(cos, positions), headAxis),
            c.unsqueeze(c.gather(sin, positions), headAxis),
            c.withScalar<net::MulOp>(c.extent(cos, 1), 2), isInterleaved};
  }
  Value apply(Value x, Composer &c) const {
    return rotate(x, cos, sin, width, isInterleaved, c);
  }
};

} // namespace

/// `starts` has one entry, or one for each batch.
static Value countFrom(Value starts, Value length, Composer &c) {
  return c.op<net::AddOp>(
      {c.reshape(starts, c.ints({-1, 1})), c.countTo(length)});
}

static Expected<Value> importRotaryEmbedding(NodeReader &node) {
  node.require("is_packed_batching", 0);
  if (node.getFloat("scale", 1) != 1)
    return makeError("'scale' must be 1");
  Composer c(node);
  Value input = node.getInput(0);
  ShapeRef shape = net::getTensorType(input).getShape();
  ShapeRef cache = net::getTensorType(node.getInput(2)).getShape();
  if ((shape.size() != 3 && shape.size() != 4) || cache.size() != 2 ||
      cache[1] < 1)
    return makeError(
        "needs an input of rank 3 or 4, and caches of a static width");
  int64_t width = node.getInt("rotary_embedding_dim", 0);
  int64_t heads = node.getInt("num_heads", 0);
  bool isFlat = shape.size() == 3;
  Value x = !isFlat     ? input
            : heads > 0 ? splitHeads(input, heads, c)
                        : c.reshape(input, c.ints({0, 0, -1, 2 * cache[1]}));

  Value positions = node.getInput(1);
  if (getRank(positions) < 2)
    positions = countFrom(positions, c.extent(x, isFlat ? 1 : 2), c);
  auto readCache = [&](size_t index) {
    return width == 0
               ? node.getInput(index)
               : c.slice(node.getInput(index), 1, c.ints(0), c.ints(width / 2));
  };
  Value cos = readCache(2);
  Value result = Rotation::at(positions, cos, readCache(3), isFlat ? 2 : 1,
                              node.getInt("interleaved", 0) != 0, c)
                     .apply(x, c);
  return c.finish(isFlat ? c.reshapeLike(result, input) : result);
}

/// Keeps the first `starts` entries of each batch of `past`, puts `fresh`
/// behind them, and fills up to `length` with zeros.
static Value appendToCache(Value past, Value fresh, Value starts, Value length,
                           NodeReader &node, Composer &c) {
  Value numPast = c.extent(past, 2);
  Value end = c.op<net::AddOp>({numPast, c.extent(fresh, 2)});
  Value all =
      c.resize(c.concat({past, fresh}, 2), 2, c.withScalar<net::AddOp>(end, 1));
  Value slots = c.countTo(length);
  starts = c.unsqueeze(starts, 1);
  Value sources = c.select(
      c.compare(slots, Predicate::Less, starts), slots,
      c.op<net::MinOp>(
          {c.op<net::AddOp>({c.op<net::SubOp>({slots, starts}), numPast}),
           end}));
  return c.transpose(c.op<net::GatherNDOp>({c.transpose(all, {0, 2, 1, 3}),
                                            c.unsqueeze(sources, 2)},
                                           node.makeInt("batch_axes", 1)),
                     {0, 2, 1, 3});
}

static Expected<std::array<Value, 3>> readGroupedOperands(NodeReader &node,
                                                          Composer &c) {
  QO_ASSIGN(int64_t heads, getHeads(node, "num_heads"));
  QO_ASSIGN(int64_t groups, getHeads(node, "kv_num_heads"));
  std::array<Value, 3> operands{node.getInput(0), node.getInput(1),
                                node.getInput(2)};
  ShapeRef shape = net::getTensorType(operands[0]).getShape();
  if (!operands[1] && shape.size() == 3 && !isDynamic(shape[2]) &&
      std::max(heads, groups) < shape[2]) {
    int64_t size = shape[2] / (heads + 2 * groups);
    operands = splitThree(operands[0],
                          {heads * size, groups * size, groups * size}, c);
  }
  for (auto [index, operand] : llvm::enumerate(operands)) {
    if (!operand || getRank(operand) != 3)
      return makeError("the query, key and value need rank 3");
    operand = toHeads(operand, index == 0 ? heads : groups, c);
  }
  QO_TRY(c.check());
  return operands;
}

static Expected<Value> importGroupQuery(NodeReader &node) {
  node.requireAbsent(12);
  node.require("causal", 1);
  node.require("qk_output", 0);
  node.require("sliding_window_cache", 0);
  // These go with the inputs that must be absent.
  for (StringRef name : {"k_quant_type", "v_quant_type", "kv_cache_bit_width",
                         "k_norm_epsilon", "q_norm_epsilon", "qk_norm_epsilon"})
    node.ignore(name);
  bool rotates = node.getInt("do_rotary", 0) != 0;
  bool isInterleaved = node.getInt("rotary_interleaved", 0) != 0;
  if (!node.getInput(5) || !node.getInput(6) ||
      (rotates && !(node.getInput(7) && node.getInput(8))))
    return makeError("the lengths, or the caches of the angles, are missing");
  Composer c(node);
  QO_ASSIGN(auto operands, readGroupedOperands(node, c));
  auto &[query, key, value] = operands;

  // A first prompt may be padded on the right, and has no past.
  auto readLengths = [&](size_t index) {
    return c.reshape(c.cast(node.getInput(index), ElementType::I64),
                     c.ints(-1));
  };
  Value ends = c.withScalar<net::AddOp>(readLengths(5), 1);
  Value total = readLengths(6);
  Value count = c.extent(query, 2);
  Value starts = c.select(c.compare(total, Predicate::Equal, count), c.ints(0),
                          c.op<net::SubOp>({ends, count}));
  if (rotates) {
    Rotation rotation = Rotation::at(
        node.getInput(9) ? node.getInput(9) : countFrom(starts, count, c),
        node.getInput(7), node.getInput(8), 1, isInterleaved, c);
    query = rotation.apply(query, c);
    key = rotation.apply(key, c);
  }
  for (auto [fresh, past] :
       {std::pair(&key, node.getInput(3)), {&value, node.getInput(4)}})
    if (past)
      *fresh =
          appendToCache(past, *fresh, starts,
                        c.op<net::MaxOp>({total, c.extent(past, 2)}), node, c);
  QO_TRY(c.check());

  Attention attention(node, c, query, key);
  attention.scale = getScale(node);
  attention.cap = node.getFloat("softcap", 0);
  // The window counts the query's own position.
  attention.allowWindow(
      starts, std::max<int64_t>(node.getInt("local_window_size", -1), 0) - 1,
      0);
  if (node.getInput(10))
    attention.addBias(c.resize(node.getInput(10), 3, c.extent(key, 2)));
  if (node.getInt("smooth_softmax", 0) == 1)
    attention.sink = node.createScalar(0, query);
  if (node.getInput(11))
    attention.sink = c.unsqueeze(node.getInput(11), {1, 2});
  node.moreOutputs = {key, value};
  return c.finish(fromHeads(attention.attend(value), c));
}

void onnx::addFusedAttentionImporters(ImporterTable &table) {
  // Each release adds optional inputs.
  constexpr size_t kMany = 64;
  table["com.microsoft.Attention"] =
      asComposite({2, kMany, importAttention}, 1);
  table["com.microsoft.GroupQueryAttention"] =
      asComposite({1, kMany, importGroupQuery});
  table["com.microsoft.MultiHeadAttention"] =
      asComposite({3, kMany, importMultiHead});
  table["com.microsoft.RotaryEmbedding"] =
      asComposite({4, 4, importRotaryEmbedding});
}
