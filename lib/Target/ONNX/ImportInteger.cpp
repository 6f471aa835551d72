//===- ImportInteger.cpp - The integer ops of other quantizers ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "Composites.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

static Value toFloat(Value value, Composer &c) {
  return c.cast(value, ElementType::F32);
}

/// Rounds, adds the zero point, and saturates to its type.
static Value toBytes(Value steps, Value zeroPoint, Composer &c) {
  return c.castLike(
      c.op<net::AddOp>({c.op<net::RoundOp>(steps), toFloat(zeroPoint, c)}),
      zeroPoint);
}

static Expected<Value> importDynamicQuantize(NodeReader &node) {
  Composer c(node);
  Value x = node.getInput(0);
  auto axes = llvm::to_vector(llvm::seq(getRank(x)));
  Value min = c.withScalar<net::MinOp>(
      c.reduce(x, net::ReduceKind::Min, axes, /*keepDims=*/false), 0);
  Value max = c.withScalar<net::MaxOp>(
      c.reduce(x, net::ReduceKind::Max, axes, /*keepDims=*/false), 0);
  Value scale = c.select(
      c.compare(min, net::Predicate::Equal, max), node.createScalar(1, x),
      c.withScalar<net::DivOp>(c.op<net::SubOp>({max, min}), UINT8_MAX));
  Value zeroPoint = c.cast(
      c.op<net::RoundOp>(c.op<net::NegOp>(c.op<net::DivOp>({min, scale}))),
      ElementType::U8);
  node.moreOutputs = {scale, zeroPoint};
  return c.finish(toBytes(c.op<net::DivOp>({x, scale}), zeroPoint, c));
}

static Value alignParams(Value params, int64_t numAfter, Composer &c) {
  return getRank(params) == 1 ? c.alignVector(params, numAfter) : params;
}

/// Subtracts the zero point from the bytes. The result has a 16-bit quantized
/// type of scale 1, which the exact integer kernels take.
static Value center(NodeReader &node, Value bytes, Value zeroPoint,
                    int64_t numAfter, Composer &c) {
  Value wide = c.cast(bytes, ElementType::I16);
  if (zeroPoint)
    wide = c.op<net::SubOp>(
        {wide, alignParams(c.cast(zeroPoint, ElementType::I16), numAfter, c)});
  Type steps = cantFail(
      net::getQuantizedType(wide.getContext(), {{16, true}, {1}, {0}}, {}));
  return net::StorageCastOp::create(
      node.builder, node.getLoc(), net::getTensorType(wide).clone(steps), wide);
}

/// Creates the i32 sums of a convolution or a matmul. `at` gives the positions
/// of the weights and of the two zero points.
static Expected<Value> createSums(NodeReader &node, std::array<size_t, 3> at,
                                  Composer &c) {
  Value lhs = node.getInput(0);
  Value rhs = node.getInput(at[0]);
  if (std::min(getRank(lhs), getRank(rhs)) < 2)
    return unsupported("both operands need rank 2 or more");
  bool isConv = node.getOpType().contains("Conv");
  QO_ASSIGN(Attributes attributes,
            isConv ? readConv(node, at[0]) : Attributes());
  lhs = center(node, lhs, node.getInput(at[1]), 1, c);
  rhs =
      center(node, rhs, node.getInput(at[2]), isConv ? getRank(rhs) - 1 : 0, c);
  return c.finish(c.mainOp(isConv ? net::ConvOp::getOperationName()
                                  : net::MatMulOp::getOperationName(),
                           {lhs, rhs}, attributes, node.builder.getI32Type()));
}

static Expected<Value> importInteger(NodeReader &node) {
  Composer c(node);
  return createSums(node, {1, 2, 3}, c);
}

static Expected<Value> importQLinear(NodeReader &node) {
  Composer c(node);
  QO_ASSIGN(Value sums, createSums(node, {3, 2, 5}, c));
  int64_t numAfter = node.getOpType() == "QLinearConv" ? getRank(sums) - 2 : 0;
  if (node.getInput(8))
    sums = c.op<net::AddOp>({sums, alignParams(node.getInput(8), numAfter, c)});
  Value scales = c.op<net::MulOp>(
      {alignParams(toFloat(node.getInput(1), c), 1, c),
       alignParams(toFloat(node.getInput(4), c), numAfter, c)});
  Value ratios = c.op<net::DivOp>({scales, toFloat(node.getInput(6), c)});
  return c.finish(toBytes(c.op<net::MulOp>({toFloat(sums, c), ratios}),
                          node.getInput(7), c));
}

/// Unpacks bytes into `[rows, count]` floats. Each number takes `bits` bits,
/// starting from the low end of a byte.
static Value unpack(NodeReader &node, Value bytes, int64_t bits, int64_t rows,
                    int64_t count, Composer &c) {
  std::vector<float> numbers;
  for (int byte = 0; byte <= UINT8_MAX; ++byte)
    for (int64_t shift = 0; shift < 8; shift += bits)
      numbers.push_back(static_cast<float>(byte >> shift & ((1 << bits) - 1)));
  Value table = node.createConstant(
      Tensor::copyOf<float>({UINT8_MAX + 1, 8 / bits}, numbers));
  return c.slice(c.reshape(c.gather(table, c.cast(bytes, ElementType::I32)),
                           c.ints({rows, -1})),
                 1, c.ints(0), c.ints(count));
}

/// Returns null unless the operands suit a packed `net.decode`.
static Value tryDecode(NodeReader &node, int64_t bits, int64_t blockSize,
                       ShapeRef matrix, SmallVector<Value, 3> operands,
                       Composer &c) {
  auto encoding = Encoding::getPacked(static_cast<unsigned>(bits), blockSize,
                                      operands[2] != nullptr);
  auto shapes = llvm::map_to_vector(encoding.describeParts(matrix),
                                    std::mem_fn(&TensorDesc::shape));
  for (auto [index, shape] : llvm::enumerate(shapes)) {
    RankedTensorType type = net::getTensorType(operands[index]);
    if (blockSize * bits % 8 != 0 || !type.hasStaticShape() ||
        errorToBool(checkShape(shape)) ||
        type.getNumElements() != getNumElements(shape) ||
        (index != 1 && !type.getElementType().isUnsignedInteger(8)))
      return nullptr;
  }
  operands[1] = toFloat(operands[1], c);
  for (auto [operand, shape] : llvm::zip(operands, shapes))
    operand = c.reshape(operand, c.ints(shape));
  if (errorToBool(c.check()))
    return nullptr;
  return net::DecodeOp::create(
      node.builder, node.getLoc(),
      RankedTensorType::get(matrix, node.builder.getF32Type()), operands[0],
      llvm::filter_to_vector(llvm::drop_begin(operands), llvm::identity()),
      net::EncodingAttr::get(node.builder.getContext(), encoding));
}

/// Dequantizes a table in any layout of GatherBlockQuantized.
static Value expandTable(NodeReader &node, int64_t bits, int64_t block,
                         int64_t axis, Composer &c) {
  // Bytes pack their numbers along the last axis, and are centered by default.
  bool isPacked = !node.holdsFourBits(0);
  auto readSteps = [&](Value stored, int64_t count) {
    Shape shape(net::getTensorType(stored).getShape());
    if (!isPacked)
      return toFloat(stored, c);
    shape.back() = count;
    return c.reshape(unpack(node, stored, bits,
                            getNumElements(ShapeRef(shape).drop_back()), count,
                            c),
                     c.ints(shape));
  };
  auto getWidth = [](Value value) {
    return net::getTensorType(value).getShape().back();
  };
  Value scales = node.getInput(2);
  Value steps =
      readSteps(node.getInput(0), getWidth(node.getInput(0)) * 8 / bits);
  Value blocks =
      c.op<net::DivOp>({c.countTo(c.extent(steps, axis)), c.ints(block)});
  Value zeros = node.getInput(3)
                    ? c.gather(readSteps(node.getInput(3), getWidth(scales)),
                               blocks, axis)
                    : node.createScalar(isPacked ? 1 << (bits - 1) : 0, steps);
  return c.op<net::MulOp>({c.op<net::SubOp>({steps, zeros}),
                           c.gather(toFloat(scales, c), blocks, axis)});
}

static Expected<Value> importGatherBlocks(NodeReader &node) {
  int64_t bits = node.getInt("bits", 4);
  int64_t block = node.getInt("block_size", 128);
  Value stored = node.getInput(0);
  ShapeRef table = net::getTensorType(stored).getShape();
  int64_t rank = getRank(stored);
  int64_t along = wrapAxis(node.getInt("gather_axis", 0), rank);
  int64_t across = wrapAxis(node.getInt("quantize_axis", 1), rank);
  if (!llvm::is_contained({2, 4, 8}, bits) || block < 1 || block > INT32_MAX ||
      across < 0 || across >= rank || getNumElements(table) <= 0)
    return makeError(
        "needs 2, 4 or 8 bits, and blocks along an axis of a table");
  for (size_t index : {0, 2, 3})
    if (Value operand = node.getInput(index);
        operand && (getRank(operand) != rank ||
                    !net::getTensorType(operand).hasStaticShape()))
      return makeError(
          "the table and its parameters need static shapes of one rank");
  bool isPacked = !node.holdsFourBits(0);
  if (isPacked && (net::getStorageType(stored.getType()) != ElementType::U8 ||
                   along != 0 || across != rank - 1))
    return makeError("bytes need whole rows, with blocks along the last axis");
  Composer c(node);
  Value rows =
      isPacked && rank == 2
          ? tryDecode(node, bits, block, {table[0], table[1] * 8 / bits},
                      {stored, node.getInput(2), node.getInput(3)}, c)
          : nullptr;
  if (!rows)
    rows = expandTable(node, bits, block, across, c);
  return c.finish(
      c.castLike(c.gather(rows, node.getInput(1), along), node.getInput(2)));
}

static Expected<Value> importMatMulNBits(NodeReader &node) {
  bool roundsInput = node.getInt("accuracy_level", 0) == kInt8Level;
  node.require("weight_prepacked", 0);
  node.requireAbsent(4, 5);
  int64_t bits = node.getInt("bits", 4);
  int64_t depth = node.getInt("K", 0);
  int64_t columns = node.getInt("N", 0);
  int64_t block = node.getInt("block_size", 0);
  if (!llvm::is_contained({2, 4, 8}, bits) ||
      std::min({depth, columns, block}) < 1 ||
      std::max({depth, columns, block}) > INT32_MAX)
    return makeError(
        "needs 2, 4 or 8 bits, and a positive 'K', 'N' and 'block_size'");
  int64_t numBlocks = llvm::divideCeilSigned(depth, block);

  Composer c(node);
  Value x = node.getInput(0);
  if (Value weights = tryDecode(
          node, bits, block, {columns, depth},
          {node.getInput(1), node.getInput(2), node.getInput(3)}, c)) {
    if (roundsInput && net::isF32Tensor(x) && getRank(x) > 0)
      x = net::RoundDynamicOp::create(node.builder, node.getLoc(), x.getType(),
                                      x, node.builder.getI64IntegerAttr(block));
    return c.finish(
        c.mainOp<net::MatMulOp>({x, c.castLike(weights, x), node.getInput(5)},
                                node.makeUnit("transposed")));
  }

  // Zero points that are floats have no encoding, so this spells them out.
  auto byBlock = [&](Value values, int64_t length) {
    return c.reshape(toFloat(values, c), c.ints({columns, numBlocks, length}));
  };
  Value steps = byBlock(
      unpack(node, node.getInput(1), bits, columns, numBlocks * block, c),
      block);
  Value zeros = node.getInput(3);
  if (zeros && !isFloat(net::getStorageType(zeros.getType())))
    zeros = unpack(node, zeros, bits, columns, numBlocks, c);
  steps = c.op<net::SubOp>(
      {steps,
       zeros ? byBlock(zeros, 1) : node.createScalar(1 << (bits - 1), steps)});
  Value weights =
      c.reshape(c.op<net::MulOp>({steps, byBlock(node.getInput(2), 1)}),
                c.ints({columns, numBlocks * block}));
  return c.finish(c.mainOp<net::MatMulOp>(
      {x, c.castLike(c.slice(weights, 1, c.ints(0), c.ints(depth)), x),
       node.getInput(5)},
      node.makeUnit("transposed")));
}

void onnx::addIntegerImporters(ImporterTable &table) {
  table["ConvInteger"] = table["MatMulInteger"] =
      asComposite({2, 4, importInteger});
  table["DynamicQuantizeLinear"] = asComposite({1, 1, importDynamicQuantize});
  table["QLinearConv"] = asComposite({8, 9, importQLinear});
  table["QLinearMatMul"] = asComposite({8, 8, importQLinear});
  table["com.microsoft.GatherBlockQuantized"] =
      asComposite({3, 4, importGatherBlocks});
  table["com.microsoft.MatMulNBits"] = asComposite({3, 6, importMatMulNBits});
}
