//===- ImportAttention.cpp - Attention and rotary embeddings --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

static void addMasks(NodeReader &node, Value query, Value key,
                     Attention &attention, Composer &c) {
  if (Value given = node.getInput(3); given && getRank(given) > 0) {
    if (net::getStorageType(given.getType()) == ElementType::Bool)
      given = c.select(given, node.createScalar(0, query),
                       node.createScalar(-INFINITY, query));
    given = c.castLike(given, query);
    // From opset 24, the mask may be shorter than the keys.
    attention.addBias(node.getOpset() >= 24
                          ? c.resize(given, getRank(node.getInput(3)) - 1,
                                     c.extent(key, 2), -INFINITY)
                          : given);
    attention.mayHideAll = true;
  }
  Value offset = node.getInput(4) ? c.extent(node.getInput(4), 2) : Value();
  if (Value lengths = node.getInput(6)) {
    attention.allowLengths(lengths);
    attention.mayHideAll = true;
    if (!offset)
      offset = c.op<net::SubOp>({lengths, c.extent(query, 2)});
  }
  int64_t before = node.getInt("left_window_size", -1);
  int64_t after = node.getInt("right_window_size", -1);
  attention.allowWindow(offset, before,
                        node.getInt("is_causal", 0) ? 0 : after);
  attention.mayHideAll |= before >= 0;
}

static Expected<Value> importAttention(NodeReader &node) {
  // The interpreter always computes a softmax in f32.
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
      operand = toHeads(operand, heads[index != 0], c);
    if (index != 0 && node.getInput(3 + index))
      operand = c.concat({node.getInput(3 + index), operand}, 2);
    QO_TRY(c.check());
  }
  int64_t mode = node.getInt("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3)
    return makeError("'qk_matmul_output_mode' cannot be {0}", mode);

  Attention attention(node, c, operands[0], operands[1]);
  attention.scale = node.findFloat("scale");
  attention.cap = node.getFloat("softcap", 0);
  addMasks(node, operands[0], operands[1], attention, c);
  Value result = attention.attend(operands[2]);
  node.moreOutputs = {operands[1], operands[2], attention.stages[mode]};
  return c.finish(rank == 3 ? fromHeads(result, c) : result);
}

static Expected<Value> importRotaryEmbedding(NodeReader &node) {
  Composer c(node);
  Value input = node.getInput(0);
  int64_t heads = node.getInt("num_heads", 0);
  if (getRank(input) != 4 && (getRank(input) != 3 || heads < 1))
    return makeError("the input needs rank 4, or rank 3 and 'num_heads'");
  Value x = getRank(input) == 3 ? splitHeads(input, heads, c) : input;
  int64_t given = node.getInt("rotary_embedding_dim", 0);
  Value width = given == 0 ? c.extent(x, 3) : c.ints(given);
  auto readAngles = [&](Value cache) {
    if (node.getInput(3))
      cache = c.gather(cache, node.getInput(3));
    return c.unsqueeze(
        c.slice(cache, 2, c.ints(0), c.withScalar<net::DivOp>(width, 2)),
        getRank(input) == 3 ? 2 : 1);
  };
  Value cos = readAngles(node.getInput(1));
  Value sin = readAngles(node.getInput(2));
  Value result =
      rotate(x, cos, sin, width, node.getInt("interleaved", 0) != 0, c);
  return c.finish(getRank(input) == 3 ? c.reshapeLike(result, input) : result);
}

void onnx::addAttentionImporters(ImporterTable &table) {
  table["Attention"] = {3, 7, importAttention};
  table["RotaryEmbedding"] = {3, 4, importRotaryEmbedding};
}
