//===- ExportWeights.cpp - Quantized weights on float tensors -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExportWeights.h"

#include "Composites.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

Value onnx::findStoredWeights(OpOperand &operand) {
  Operation *layer = operand.getOwner();
  Value weights = operand.get();
  unsigned index = operand.getOperandNumber();
  bool isWeights = isa<RecurrentOp>(layer)
                       ? index == 1 || index == 2
                       : isa<WeightedOpInterface>(layer) && index == 1;
  return isWeights && weights.getDefiningOp<DecodeOp>() &&
                 findQuantParams(weights)
             ? weights
             : Value();
}

static bool hasByteChannels(OpOperand &operand, size_t axis, bool isSymmetric) {
  Value weights = findStoredWeights(operand);
  if (!weights)
    return false;
  QuantParams params = *findQuantParams(weights);
  return params.type.bits <= 8 &&
         (params.isPerTensor() || params.granularity == Granularity{axis}) &&
         !(isSymmetric && llvm::any_of(params.zeroPoints, llvm::identity()));
}

bool onnx::isDynamicLayer(Operation *op) {
  if (!roundsDynamically(op) ||
      op->getOperand(0).getDefiningOp<RoundDynamicOp>().getBlock())
    return false;
  if (auto cell = dyn_cast<RecurrentOp>(op))
    return cell.getKind() == Cell::Lstm && cell.getRoundsHidden() &&
           hasByteChannels(op->getOpOperand(1), 1, /*isSymmetric=*/true) &&
           hasByteChannels(op->getOpOperand(2), 1, /*isSymmetric=*/true);
  std::optional<FilterLayout> filters = cast<MatMulOp>(op).getFilterLayout();
  return filters &&
         hasByteChannels(op->getOpOperand(1), filters->getOutputAxis(),
                         /*isSymmetric=*/false);
}

bool onnx::canExpand(Value weights) {
  // Blocks have a kernel of their own, and packed integers no cast.
  QuantParams params = *findQuantParams(weights);
  return params.type.bits >= 8 && params.granularity.blockSize == 0;
}

std::string onnx::writeExpanded(GraphWriter &writer, StringRef name,
                                Value weights, const std::string &stored) {
  QuantParams params = *findQuantParams(weights);
  Shape shape;
  if (std::optional<size_t> axis = params.granularity.axis) {
    shape.assign(getTensorType(weights).getRank() - *axis, 1);
    shape.front() = std::ssize(params.scales);
  }
  std::string steps =
      writer.addCast(name + "_steps", stored, ElementType::F32, "");
  if (llvm::any_of(params.zeroPoints, llvm::identity())) {
    std::string zeros = writer.addInitializer(
        name + "_zero_point", Tensor::copyOf<int32_t>(shape, params.zeroPoints)
                                  .convertTo(ElementType::F32));
    steps = writer.apply("Sub", name + "_centered", {steps, zeros}, "");
  }
  std::string scales = writer.addInitializer(
      name + "_scale", Tensor::copyOf<float>(shape, params.scales));
  return writer.apply("Mul", name + "_dequantized", {steps, scales}, "");
}

DynamicInput onnx::writeDynamicInput(GraphWriter &writer, StringRef name,
                                     const std::string &input) {
  NodeWriter node = writer.addNode("DynamicQuantizeLinear", name + "_quantized",
                                   input, "", 3);
  return {node.getOutput(0), node.getOutput(1), node.getOutput(2)};
}

/// Adds the scales and the zero points, repeated to fill `shape`.
static std::pair<std::string, std::string> addParams(GraphWriter &writer,
                                                     const Twine &name,
                                                     const QuantParams &params,
                                                     ShapeRef shape) {
  std::vector<float> scales;
  std::vector<int32_t> zeroPoints;
  while (std::ssize(scales) < getNumElements(shape)) {
    llvm::append_range(scales, params.scales);
    llvm::append_range(zeroPoints, params.zeroPoints);
  }
  std::string scale = writer.addInitializer(
      name + "_scale", Tensor::copyOf<float>(shape, scales));
  return {scale,
          writer.addInitializer(name + "_zero_point",
                                Tensor::copyOf<int32_t>(shape, zeroPoints)
                                    .convertTo(params.type.getStorageType()))};
}

// ONNX Runtime fuses just this order of nodes.
std::string onnx::writeDynamicMatMul(GraphWriter &writer, MatMulOp op,
                                     StringRef name, const DynamicInput &input,
                                     ArrayRef<std::string> inputs) {
  QuantParams params = *findQuantParams(op.getWeights());
  auto [scale, zeroPoint] = addParams(
      writer, name + ".weights", params,
      params.isPerTensor() ? Shape() : Shape{std::ssize(params.scales)});
  std::string weights = op.getTransposed()
                            ? writer.addTranspose(name, inputs[1], {1, 0})
                            : inputs[1];
  std::string sums =
      writer.apply("MatMulInteger", name,
                   {input.bytes, weights, input.zeroPoint, zeroPoint});
  sums = writer.addCast(name + ".cast", sums, ElementType::F32);
  std::string scales =
      writer.apply("Mul", name + ".scales", {input.scale, scale});
  std::string real = writer.apply("Mul", name + ".scaled", {sums, scales});
  return op.getBias() ? writer.apply("Add", name + ".add", {real, inputs[2]})
                      : real;
}

void onnx::toDynamicLstmInputs(GraphWriter &writer, RecurrentOp op,
                               StringRef name,
                               SmallVector<std::string> &inputs) {
  for (unsigned index : {1, 2}) {
    Value weights = findStoredWeights(op->getOpOperand(index));
    auto [scale, zeroPoint] =
        addParams(writer, name + ".weights", *findQuantParams(weights),
                  getTensorType(weights).getShape().drop_back());
    inputs[index] = writer.addTranspose(name, inputs[index], {0, 2, 1});
    inputs.append({scale, zeroPoint});
  }
}

DecodeOp onnx::findBlocks(Operation *op) {
  DecodeOp blocks;
  if (auto product = dyn_cast<MatMulOp>(op);
      product && product.getTransposed() && isF32Tensor(product))
    blocks = product.getWeights().getDefiningOp<DecodeOp>();
  else if (auto gather = dyn_cast<GatherOp>(op);
           gather && gather.getAxis() == 0)
    blocks = gather.getInput().getDefiningOp<DecodeOp>();
  Encoding format = blocks ? blocks.getFormat() : Encoding();
  return format.isPacked && format.scaleType == ElementType::F32 &&
                 format.block.blockSize >= 16 &&
                 llvm::isPowerOf2_64(format.block.blockSize)
             ? blocks
             : nullptr;
}

std::string onnx::writeWithBlocks(GraphWriter &writer, Operation *op,
                                  StringRef name, ArrayRef<std::string> inputs,
                                  ArrayRef<std::string> packed) {
  DecodeOp blocks = findBlocks(op);
  int64_t rows = blocks.getType().getDimSize(0);
  int64_t depth = blocks.getType().getDimSize(1);
  auto add = [&](StringRef opType, ArrayRef<std::string> operands) {
    NodeWriter node = writer.addNode(opType, name, operands);
    writer.moveToDomain(node, kMicrosoft);
    return node.setInt("bits", blocks.getFormat().element.bits)
        .setInt("block_size", blocks.getFormat().block.blockSize);
  };
  auto addInts = [&](StringRef suffix, ShapeRef values) {
    return writer.addInitializer(name + suffix,
                                 Tensor::vectorOf<int64_t>(values));
  };
  SmallVector<std::string> operands(packed);
  if (isa<MatMulOp>(op)) {
    constexpr size_t kBiasInput = 5;
    operands.insert(operands.begin(), inputs.front());
    if (inputs.size() > 1) {
      operands.resize(kBiasInput);
      operands.push_back(inputs.back());
    }
    return add("MatMulNBits", operands)
        .setInt("K", depth)
        .setInt("N", rows)
        .setInt("accuracy_level", roundsDynamically(op) ? kInt8Level : 0)
        .getOutput();
  }
  // So a tied matmul can read the same initializer.
  operands.front() =
      writer.apply("Reshape", name + ".rows",
                   {packed.front(), addInts(".shape", {rows, -1})});
  operands.insert(operands.begin() + 1, inputs.front());
  std::string padded = add("GatherBlockQuantized", operands)
                           .setInt("gather_axis", 0)
                           .setInt("quantize_axis", 1)
                           .getOutput();
  if (depth % blocks.getFormat().block.blockSize == 0)
    return padded;
  return writer.apply("Slice", name + ".slice",
                      {padded, addInts(".starts", {0}), addInts(".ends", depth),
                       addInts(".axes", {-1})});
}
