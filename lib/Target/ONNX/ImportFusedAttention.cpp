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

/// A mask of rank 1 starts with the number of keys in each batch. Other masks
/// hold 0 for a hidden key.
static void addPaddingMask(NodeReader &node, Value mask, Attention &attention,
                           Composer &c) {
  float penalty = node.getFloat("mask_filter_value", -10000);
  if (mask && getRank(mask) == 1)
    attention.allowLengths(
        c.slice(mask, 0, c.ints(0), c.extent(node.getInput(0), 0)), penalty);
  else if (mask)
    attention.allow(c.unsqueeze(c.compare(node.createScalar(0, mask),
                                          Predicate::Less, mask),
                                getRank(mask) == 2 ? Shape{1, 2} : Shape{1}),
                    penalty);
}

static Expected<Value> importMultiHead(NodeReader &node) {
  if (node.getInput(4) &&
      !llvm::is_contained({1, 2, 3}, getRank(node.getInput(4))))
    return makeError("the mask needs rank 1, 2 or 3");
  // ONNX Runtime joins the past with the new keys in the present.
  if ((node.getInput(6) || node.getInput(7)) &&
      !(node.getInput(6) && node.getInput(7) && node.wantsOutput(1) &&
        node.wantsOutput(2)))
    return makeError("a past needs keys and values, and a present for both");
  QO_ASSIGN(int64_t heads, getHeads(node, "num_heads"));
  Composer c(node);
  SmallVector<Value> operands(node.getInputs().take_front(3));
  if (getRank(operands[0]) != 3)
    return makeError("the query needs rank 3");
  Value start = c.ints(0);
  for (auto [index, operand] : llvm::enumerate(operands)) {
    // Keys and values that are split into heads have their bias already.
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
  attention.lastSeesAll = true;
  if (node.getInt("unidirectional", 0))
    attention.allowWindow(
        node.getInput(6) ? c.extent(node.getInput(6), 2) : Value(), -1, 0);
  node.moreOutputs = {operands[1], operands[2]};
  return c.finish(fromHeads(attention.attend(operands[2]), c));
}

/// Converts the mask for a MultiHeadAttention. A mask of rank 1 may hold the
/// keys' start positions after their ends, which that op cannot take.
static Value readMask(NodeReader &node, Composer &c) {
  Value mask = node.getInput(3);
  // A mask that was summed over its rows holds no start positions.
  if (!mask || getRank(mask) != 1 ||
      isa_and_nonnull<net::CompositeOp, net::ReduceOp>(
          node.context.outerValues.lookup_or(mask, mask).getDefiningOp()))
    return mask;
  Value batch = c.extent(node.getInput(0), 0);
  Value length = c.extent(node.getInput(0), 1);
  if (node.getInput(4))
    length = c.op<net::AddOp>({length, c.extent(node.getInput(4), 3)});
  Value twice = c.withScalar<net::MulOp>(batch, 2);
  Value bounds =
      c.unsqueeze(c.resize(c.cast(mask, ElementType::I64), 0, twice), 1);
  Value starts = c.select(c.compare(c.extent(mask, 0), Predicate::Equal, twice),
                          c.slice(bounds, 0, batch, twice), c.ints(0));
  Value keys = c.countTo(length);
  return c.cast(
      c.op<net::MinOp>({c.compare(keys, Predicate::Less,
                                  c.slice(bounds, 0, c.ints(0), batch)),
                        c.compare(starts, Predicate::LessOrEqual, keys)}),
      ElementType::I32);
}

/// Expands the node into three matmuls and a MultiHeadAttention, which stays
/// fused.
static Expected<Value> importAttention(NodeReader &node) {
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
  bool hasPresent = node.wantsOutput(1) || node.getInput(4);
  if (hasPresent && !node.getInput(4))
    for (Value projected : {operands[1], operands[2]})
      operands.push_back(
          c.slice(toHeads(projected,
                          std::max<int64_t>(node.getInt("num_heads", 1), 1), c),
                  2, c.ints(0), c.ints(0)));
  QO_TRY(c.check());
  QO_ASSIGN(SmallVector<Value> results,
            node.createInner(
                node.handOn("MultiHeadAttention",
                            {"do_rotary", "past_present_share_buffer",
                             "rotary_embedding_dim", "qkv_hidden_sizes"}),
                node.getName(), operands, hasPresent ? 3 : 1));
  if (hasPresent)
    node.moreOutputs = {
        c.concat({c.unsqueeze(results[1], 0), c.unsqueeze(results[2], 0)}, 0)};
  return c.finish(results.front());
}

void onnx::addFusedAttentionImporters(ImporterTable &table) {
  table["com.microsoft.Attention"] = asComposite({2, 6, importAttention}, 1);
  table["com.microsoft.MultiHeadAttention"] =
      asComposite({3, 8, importMultiHead});
}
