//===- ImportQuantized.cpp - QuantizeLinear and its inverse ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

static Expected<QuantType> getQuantType(ElementType storage, bool isFourBit) {
  if (isFloat(storage) || storage == ElementType::Bool ||
      getByteWidth(storage) > 4)
    return makeError("cannot quantize to {0}", getName(storage));
  return QuantType{isFourBit ? 4
                             : 8 * static_cast<unsigned>(getByteWidth(storage)),
                   !isUnsigned(storage)};
}

static Expected<QuantType> getQuantType(NodeReader &node, Value stored) {
  return getQuantType(getStorageType(stored.getType()),
                      node.context.fourBitValues.contains(stored));
}

/// Returns the quantized tensor type that the node's scale and zero point
/// describe.
static Expected<RankedTensorType> readQuantizedType(NodeReader &node,
                                                    QuantType type) {
  RankedTensorType input = getTensorType(node.getInput(0));
  QO_ASSIGN(Tensor scales, node.getConstantInput(1, "scale"));

  QuantParams params{type, scales.toVector<float>()};
  params.zeroPoints.resize(params.scales.size());
  if (node.getInput(2)) {
    QO_ASSIGN(Tensor zeroPoints, node.getConstantInput(2, "zero_point"));
    params.zeroPoints = zeroPoints.toVector<int32_t>();
  }

  Granularity groups{wrapAxis(node.getInt("axis", 1), input.getRank()),
                     node.getInt("block_size", 0)};
  if (groups.blockSize < 0)
    return makeError("'block_size' cannot be negative");
  if (params.scales.size() != 1)
    params.granularity = groups;
  QO_ASSIGN(Type elements,
            getQuantizedType(input.getContext(), params, input.getShape()));
  return input.clone(elements);
}

/// Whether a quantized type can hold the node's parameters.
static bool hasFixedParams(NodeReader &node) {
  return isF32Tensor(node.getInput(1)) &&
         llvm::all_of(node.getInputs().drop_front(),
                      [](Value input) { return !input || isConstant(input); });
}

/// Returns the scale or the zero point at `index`, as f32 that broadcasts to
/// the input.
static Value spreadParams(NodeReader &node, size_t index, Composer &c) {
  Value x = node.getInput(0);
  int64_t axis = node.getAxis(1);
  int64_t block = node.getInt("block_size", 0);
  Value params = node.getInput(index)
                     ? c.cast(node.getInput(index), ElementType::F32)
                     : node.createConstant(Tensor::copyOf<float>({}, 0.0F));
  if (getNumElements(getTensorType(params).getShape()) == 1)
    return c.reshape(params, c.ints({}));
  if (block == 0)
    return c.alignVector(params, getRank(x) - 1 - std::max<int64_t>(axis, -1));
  return c.gather(
      params, c.op<DivOp>({c.countTo(c.extent(x, axis)), c.ints(block)}), axis);
}

static Expected<Value> spellQuantize(NodeReader &node, QuantType type,
                                     ElementType precision) {
  Composer c(node);
  Value steps = c.op<RoundOp>(
      c.cast(c.op<DivOp>({c.cast(node.getInput(0), precision),
                          c.cast(spreadParams(node, 1, c), precision)}),
             ElementType::F32));
  Clamp bounds{static_cast<float>(type.getMin()),
               static_cast<float>(type.getMax())};
  steps = c.op<ClampOp>(c.op<AddOp>({steps, spreadParams(node, 2, c)}),
                        {{"bounds", toAttr(steps.getContext(), bounds)}});
  return c.finish(c.cast(steps, type.getStorageType()));
}

static Expected<Value> spellDequantize(NodeReader &node, ElementType type) {
  Composer c(node);
  Value steps = c.op<SubOp>(
      {c.cast(node.getInput(0), ElementType::F32), spreadParams(node, 2, c)});
  return c.finish(c.cast(c.op<MulOp>({steps, spreadParams(node, 1, c)}), type));
}

static Expected<ElementType>
readFloatType(NodeReader &node, StringRef attribute, ElementType fallback) {
  int64_t dataType = node.getInt(attribute, 0);
  return dataType == 0 ? fallback : fromDataType(dataType);
}

static Expected<Value> importQuantize(NodeReader &node) {
  // This attribute applies only to 8-bit floats.
  node.ignore("saturate");

  QuantType type{8, false};
  if (int64_t dataType = node.getInt("output_dtype", 0); node.getInput(2)) {
    QO_ASSIGN(type, getQuantType(node, node.getInput(2)));
  } else if (isFourBit(static_cast<int>(dataType))) {
    type = {4, dataType == kInt4};
  } else if (dataType != 0) {
    QO_ASSIGN(ElementType storage, fromDataType(dataType));
    QO_ASSIGN(type, getQuantType(storage, false));
  }

  QO_ASSIGN(ElementType precision,
            readFloatType(node, "precision", ElementType::F32));
  if (!hasFixedParams(node) || !isF32Tensor(node.getInput(0)) ||
      precision != ElementType::F32)
    return spellQuantize(node, type, precision);
  QO_ASSIGN(RankedTensorType quantized, readQuantizedType(node, type));
  Value result = QuantizeOp::create(node.builder, node.getLoc(), quantized,
                                    node.getInput(0));
  Type storage = getPlainType(quantized.getContext(), type.getStorageType());
  result = StorageCastOp::create(node.builder, node.getLoc(),
                                 quantized.clone(storage), result);
  if (type.bits == 4)
    node.context.fourBitValues.insert(result);
  return result;
}

static Expected<Value> importDequantize(NodeReader &node) {
  QO_ASSIGN(ElementType real,
            readFloatType(node, "output_dtype",
                          getStorageType(node.getInput(1).getType())));
  if (!hasFixedParams(node) || real != ElementType::F32)
    return spellDequantize(node, real);
  Value stored = node.getInput(0);
  QO_ASSIGN(QuantType type, getQuantType(node, stored));
  QO_ASSIGN(RankedTensorType quantized, readQuantizedType(node, type));
  auto cast = stored.getDefiningOp<StorageCastOp>();
  if (cast && cast.getInput().getType() == quantized)
    stored = cast.getInput();
  else if (auto constant = stored.getDefiningOp<ConstantOp>())
    stored = ConstantOp::create(node.builder, node.getLoc(), quantized,
                                constant.getValue());
  else
    stored =
        StorageCastOp::create(node.builder, node.getLoc(), quantized, stored);
  return DequantizeOp::create(node.builder, node.getLoc(),
                              quantized.clone(node.builder.getF32Type()),
                              stored);
}

void onnx::addQuantizedImporters(ImporterTable &table) {
  // ONNX Runtime's own versions differ only in the types that they admit.
  for (std::string domain : {"", "com.microsoft."}) {
    table[domain + "DequantizeLinear"] = {2, 3, importDequantize};
    table[domain + "QuantizeLinear"] = {2, 3, importQuantize};
  }
}
