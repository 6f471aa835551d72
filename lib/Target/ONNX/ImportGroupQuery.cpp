//===- ImportGroupQuery.cpp - ONNX Runtime's attention for decoders -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Composites.h"
#include "NodeWriter.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;
using net::Predicate;

/// Applies the rotary embedding for the `[batch or 1, time]` positions. The
/// heads of `x` run along `headAxis`.
static Value rotateAt(Value x, Value positions, Value cos, Value sin,
                      int64_t headAxis, bool isInterleaved, Composer &c) {
  cos = c.unsqueeze(c.gather(cos, positions), headAxis);
  sin = c.unsqueeze(c.gather(sin, positions), headAxis);
  return rotate(x, cos, sin, c.withScalar<net::MulOp>(c.extent(cos, 3), 2),
                isInterleaved, c);
}

/// Returns `length` consecutive positions from each of `starts`, which has one
/// entry, or one for each batch.
static Value countFrom(Value starts, Value length, Composer &c) {
  return c.op<net::AddOp>(
      {c.reshape(starts, c.ints({-1, 1})), c.countTo(length)});
}

/// Reads the first elements of `value` as a matrix, whatever its own shape.
/// That is how ONNX Runtime reads an operand whose rows are too long.
static Value readRows(Value value, Value rows, Value columns, Composer &c) {
  return c.reshape(c.resize(c.reshape(value, c.ints(-1)), 0,
                            c.op<net::MulOp>({rows, columns})),
                   {rows, columns});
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
  int64_t pairs = node.getInt("rotary_embedding_dim", 0) / 2;
  if (pairs < 0 || pairs > cache[1])
    return makeError("'rotary_embedding_dim' does not go with the caches");
  int64_t heads = node.getInt("num_heads", 0);
  bool isFlat = shape.size() == 3;
  Value x = !isFlat     ? input
            : heads > 0 ? splitHeads(input, heads, c)
                        : c.reshape(input, c.ints({0, 0, -1, 2 * cache[1]}));

  Value positions = node.getInput(1);
  if (getRank(positions) < 2)
    positions = countFrom(positions, c.extent(x, isFlat ? 1 : 2), c);
  auto readCache = [&](Value angles) {
    return pairs == 0 || pairs == cache[1]
               ? angles
               : readRows(angles, c.extent(angles, 0), c.ints(pairs), c);
  };
  Value cos = readCache(node.getInput(2));
  Value result =
      rotateAt(x, positions, cos, readCache(node.getInput(3)), isFlat ? 2 : 1,
               node.getInt("interleaved", 0) != 0, c);
  return c.finish(isFlat ? c.reshapeLike(result, input) : result);
}

/// Picks the `[batch, time]` entries `sources` of a cache. Those beyond its end
/// are zeros.
static Value pickEntries(Value cache, Value sources, NodeReader &node,
                         Composer &c) {
  Value end = c.extent(cache, 2);
  Value padded = c.resize(cache, 2, c.withScalar<net::AddOp>(end, 1));
  Value picked =
      c.op<net::GatherNDOp>({c.transpose(padded, {0, 2, 1, 3}),
                             c.unsqueeze(c.op<net::MinOp>({sources, end}), 2)},
                            node.makeInt("batch_axes", 1));
  return c.transpose(picked, {0, 2, 1, 3});
}

/// Keeps the first `kept` entries of each batch of `past`, puts `fresh` behind
/// them, and fills up to `length` with zeros.
static Value appendToCache(Value past, Value fresh, Value kept, Value length,
                           NodeReader &node, Composer &c) {
  Value slots = c.countTo(length);
  kept = c.unsqueeze(kept, 1);
  Value sources = c.select(
      c.compare(slots, Predicate::Less, kept), slots,
      c.op<net::AddOp>({c.op<net::SubOp>({slots, kept}), c.extent(past, 2)}));
  return pickEntries(c.concat({past, fresh}, 2), sources, node, c);
}

/// Returns how many of `total` tokens a windowed cache still holds. A full
/// cache drops all tokens that the next query's window does not reach.
static Value countResident(Value total, Value capacity, int64_t window,
                           Composer &c) {
  Value gap = c.op<net::SubOp>({capacity, c.ints(window - 1)});
  Value excess = c.op<net::SubOp>({total, c.ints(window)});
  Value drops = c.op<net::DivOp>({c.withScalar<net::MaxOp>(excess, 0), gap});
  return c.op<net::SubOp>({total, c.op<net::MulOp>({drops, gap})});
}

/// Returns the query, the key and the value, each as
/// `[batch, time, heads * size]`.
static Expected<std::array<Value, 3>>
readProjections(NodeReader &node, int64_t heads, int64_t groups, Composer &c) {
  std::array<Value, 3> operands{node.getInput(0), node.getInput(1),
                                node.getInput(2)};
  ShapeRef shape = net::getTensorType(operands[0]).getShape();
  if (!operands[1] && shape.size() == 3 && !isDynamic(shape[2]) &&
      std::max(heads, groups) < shape[2]) {
    int64_t size = shape[2] / (heads + 2 * groups);
    operands = splitThree(operands[0],
                          {heads * size, groups * size, groups * size}, c);
  }
  if (!llvm::all_of(operands,
                    [](Value each) { return each && getRank(each) == 3; }))
    return makeError("the query, key and value need rank 3");
  return operands;
}

/// This input holds the weights of the query's norm, and the next those of the
/// key's norm.
static constexpr size_t kNormInput = 14;

/// Expands the node into the norms and an attention that stays fused. ONNX
/// Runtime runs that form on a CPU too, and fuses it again for a GPU.
static Expected<Value> importWithNorms(NodeReader &node,
                                       std::array<Value, 3> projections,
                                       Composer &c) {
  float common = node.getFloat("qk_norm_epsilon", 1e-6F);
  for (auto [index, role] : llvm::enumerate(std::array{"q", "k"})) {
    Value weights = node.getInput(kNormInput + index);
    Value &x = projections[index];
    if (!weights || getRank(weights) != 1)
      return makeError(
          "the query and the key each need a vector for their norm");
    NodeProto norm;
    norm.set_op_type(kMisplacedOp.str());
    NodeWriter(norm).setFloat(
        "epsilon", node.getFloat(role + std::string("_norm_epsilon"), common));
    Value rows = c.reshape(x, {c.ints({0, -1}), c.extent(weights, 0)});
    QO_TRY(c.check());
    QO_ASSIGN(SmallVector<Value> normed,
              node.createInner(norm, node.getName() + "." + role + "_norm",
                               {rows, weights}, 1));
    x = isDynamic(net::getTensorType(x).getDimSize(2))
            ? c.reshapeLike(normed.front(), x)
            : c.reshape(normed.front(), {c.ints({0, -1}), c.extent(x, 2)});
  }
  QO_TRY(c.check());
  SmallVector<Value> operands(node.getInputs().take_front(kNormInput));
  llvm::copy(projections, operands.begin());
  QO_ASSIGN(SmallVector<Value> results,
            node.createInner(node.handOn("GroupQueryAttention",
                                         {"qk_norm_epsilon", "q_norm_epsilon",
                                          "k_norm_epsilon"}),
                             node.getName(), operands, 3));
  return node.takeOutputs(results);
}

static Expected<Value> importGroupQuery(NodeReader &node) {
  // These inputs are the scales of a quantized cache.
  node.requireAbsent(12, kNormInput);
  QO_ASSIGN(int64_t heads, getHeads(node, "num_heads"));
  QO_ASSIGN(int64_t groups, getHeads(node, "kv_num_heads"));
  Composer c(node);
  QO_ASSIGN(auto projections, readProjections(node, heads, groups, c));
  if (node.getInput(kNormInput) || node.getInput(kNormInput + 1))
    return importWithNorms(node, projections, c);

  node.require("qk_output", 0);
  // These attributes apply only to inputs that are absent here.
  for (StringRef name : {"k_quant_type", "v_quant_type", "kv_cache_bit_width",
                         "k_norm_epsilon", "q_norm_epsilon", "qk_norm_epsilon"})
    node.ignore(name);
  bool rotates = node.getInt("do_rotary", 0) != 0;
  bool isInterleaved = node.getInt("rotary_interleaved", 0) != 0;
  bool isCausal = node.getInt("causal", 1) != 0;
  bool isWindowed = node.getInt("sliding_window_cache", 0) != 0;
  int64_t window = node.getInt("local_window_size", -1);
  std::array<Value, 2> pasts{node.getInput(3), node.getInput(4)};
  if (!node.getInput(5) || !node.getInput(6) || !pasts[0] != !pasts[1] ||
      (rotates && !(node.getInput(7) && node.getInput(8))))
    return makeError("a length, a past or a cache of angles is missing");
  if (pasts[0] && (getRank(pasts[0]) != 4 || getRank(pasts[1]) != 4))
    return makeError("a past needs rank 4");
  if (window == 0 || (window > 0 && !isCausal))
    return makeError("a window must be positive and causal");
  if (isWindowed && (window < 0 || !pasts[0] || node.getInput(10)))
    return makeError("a windowed cache needs a window, a past and no bias");
  Value query = toHeads(projections[0], heads, c);
  std::array<Value, 2> entries{toHeads(projections[1], groups, c),
                               toHeads(projections[2], groups, c)};
  QO_TRY(c.check());

  // A first prompt may be padded on the right, and has no past.
  auto readLengths = [&](size_t index) {
    return c.reshape(c.cast(node.getInput(index), ElementType::I64),
                     c.ints(-1));
  };
  Value ends = c.withScalar<net::AddOp>(readLengths(5), 1);
  Value total = readLengths(6);
  Value count = c.extent(query, 2);
  // A layer that borrows the cache of another has no keys of its own.
  Value numFresh = c.extent(entries[0], 2);
  Value isFirst = c.compare(total, Predicate::Equal, count);
  Value starts = c.select(isFirst, c.ints(0), c.op<net::SubOp>({ends, count}));
  if (rotates) {
    Value positions = countFrom(starts, count, c);
    // In a first prompt, only the first of the given positions counts.
    if (Value given = node.getInput(9))
      positions = c.select(
          isFirst,
          countFrom(readRows(given, c.ints(1), c.ints(1), c), count, c),
          readRows(given, c.extent(query, 0), count, c));
    query = rotateAt(query, positions, node.getInput(7), node.getInput(8), 1,
                     isInterleaved, c);
    entries[0] =
        rotateAt(entries[0], c.slice(positions, 1, c.ints(0), numFresh),
                 node.getInput(7), node.getInput(8), 1, isInterleaved, c);
  }

  if (isWindowed) {
    // An empty cache, as at the start of a text, gets the least capacity.
    Value capacity = c.op<net::MaxOp>({c.extent(pasts[0], 2), c.ints(window)});
    Value resident = countResident(ends, capacity, window, c);
    // From here on, positions count from the oldest entry of the past.
    starts = countResident(starts, capacity, window, c);
    ends = c.op<net::AddOp>({starts, count});
    Value length =
        c.op<net::MinOp>({total, c.op<net::AddOp>({capacity, count})});
    Value staying = countFrom(c.op<net::SubOp>({ends, resident}), capacity, c);
    for (auto [all, past] : llvm::zip_equal(entries, pasts)) {
      all = appendToCache(past, all, starts, length, node, c);
      node.moreOutputs.push_back(pickEntries(all, staying, node, c));
    }
  } else {
    Value kept = c.select(c.compare(numFresh, Predicate::Equal, c.ints(0)),
                          ends, starts);
    for (auto [all, past] : llvm::zip_equal(entries, pasts)) {
      if (past)
        all = appendToCache(past, all, kept,
                            c.op<net::MaxOp>({total, c.extent(past, 2)}), node,
                            c);
      node.moreOutputs.push_back(all);
    }
  }
  QO_TRY(c.check());

  Attention attention(node, c, query, entries[0]);
  attention.scale = getScale(node);
  attention.cap = node.getFloat("softcap", 0);
  attention.allowLengths(ends);
  // The window counts the query's own position, and may hold only padding.
  if (isCausal)
    attention.allowWindow(starts, std::max<int64_t>(window, 0) - 1, 0);
  attention.mayHideAll = window > 0;
  if (node.getInput(10))
    attention.addBias(c.resize(node.getInput(10), 3, c.extent(entries[0], 2)));
  if (node.getInt("smooth_softmax", 0) == 1)
    attention.sink = node.createScalar(0, query);
  if (node.getInput(11))
    attention.sink = c.unsqueeze(node.getInput(11), {1, 2});
  return c.finish(fromHeads(attention.attend(entries[1]), c));
}

void onnx::addGroupQueryImporters(ImporterTable &table) {
  table["com.microsoft.GroupQueryAttention"] =
      asComposite({1, kNormInput + 2, importGroupQuery}, kNormInput);
  table["com.microsoft.RotaryEmbedding"] =
      asComposite({4, 4, importRotaryEmbedding});
}
