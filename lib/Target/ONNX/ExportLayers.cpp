//===- ExportLayers.cpp - Convolutions, products and pools ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExportOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/OnnxHints.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

namespace {

struct LayerWriter : OpWriter {
  template <typename Op>
  NodeWriter addWindowed(StringRef opType, Op op, ShapeRef kernel) {
    NodeWriter node = add(opType);
    node.setInts("kernel_shape", kernel)
        .setInts("strides", op.getStrides())
        .setInts("dilations", op.getDilations())
        .setInts("pads", op.getPads());
    if constexpr (requires { op.getAutoPad(); })
      if (std::optional<AutoPad> mode = op.getAutoPad())
        node.setString("auto_pad", stringifyEnum(*mode).upper());
    return node;
  }

  template <typename Op>
  NodeWriter addConv(StringRef opType, Op op) {
    return addWindowed(opType, op,
                       op.getWeights().getType().getShape().drop_front(2))
        .setInt("group", static_cast<int64_t>(op.getGroups()));
  }

  NodeWriter write(ConvOp op) { return addConv("Conv", op); }

  NodeWriter write(ConvTransposeOp op) {
    return addConv("ConvTranspose", op)
        .setInts("output_padding", op.getOutputPadding());
  }

  NodeWriter write(MatMulOp op) {
    int64_t rank = op.getWeights().getType().getRank();
    if (op.getType().getRank() == 2 &&
        (op.getBias() || op.getTransposed() || getOnnxHint(op, kGemmHint)))
      return add("Gemm").setInt("transB", op.getTransposed());
    if (op.getTransposed()) {
      auto order = llvm::to_vector(llvm::seq(rank));
      std::swap(order[rank - 1], order[rank - 2]);
      inputs[1] = writer.addNode("Transpose", name + ".transpose", inputs[1])
                      .setInts("perm", order)
                      .getOutput();
    }
    NodeWriter product =
        writer.addNode("MatMul", name, ArrayRef(inputs).take_front(2));
    if (!op.getBias())
      return product;
    return writer.addNode("Add", name + ".add",
                          {product.getOutput(), inputs[2]});
  }

  NodeWriter write(BatchNormOp op) {
    // Parameters may differ from the input in type only from opset 15.
    if (!llvm::all_equal(llvm::map_range(op.getOperands(), getRealType)))
      writer.requireOpset(15);
    return add("BatchNormalization")
        .setFloat("epsilon", op.getEpsilon().convertToFloat());
  }

  /// Returns whether `ceil_mode` adds a window. Before opset 22, ONNX's shape
  /// inference also counts a window that starts in the padding.
  template <typename Op>
  bool roundsUp(Op op) {
    if (!op.getCeilMode() || op.getAutoPad())
      return op.getCeilMode();
    bool adds = false;
    bool mayDrop = false;
    for (const WindowAxis &axis : cantFail(op.getWindow(ShapeQuery()))) {
      bool isKnown = !isDynamic(axis.input);
      int64_t slack = isKnown
                          ? axis.padBefore + axis.input + axis.padAfter -
                                axis.getSpan() - (axis.output - 1) * axis.stride
                          : 0;
      adds |= !isKnown || slack < 0;
      mayDrop |=
          isKnown ? slack > 0 : axis.padAfter + axis.stride > axis.getSpan();
    }
    if (adds && mayDrop)
      writer.preferOpset(22);
    return adds;
  }

  NodeWriter write(MaxPoolOp op) {
    return addWindowed("MaxPool", op, op.getKernel())
        .setInt("ceil_mode", roundsUp(op));
  }

  NodeWriter write(AvgPoolOp op) {
    if (op.getDilations())
      writer.requireOpset(19);
    bool countsPadding =
        op.getCountPadding() && (op.getPads() || op.getAutoPad());
    return addWindowed("AveragePool", op, op.getKernel())
        .setInt("ceil_mode", roundsUp(op))
        .setInt("count_include_pad", countsPadding);
  }

  NodeWriter write(SoftmaxOp op) {
    return add(op.getLog() ? "LogSoftmax" : "Softmax")
        .setInt("axis", op.getAxisAttr().getInt());
  }

  NodeWriter write(ResizeOp op) {
    if (op.getCoordinates() == Coordinates::HalfPixelSymmetric)
      writer.requireOpset(19);
    // The input `roi` stays empty, and so does `scales` if the op has sizes.
    inputs.insert(inputs.begin() + 1, isF32Tensor(op.getTarget()) ? 1 : 2, "");
    NodeWriter node = add("Resize");
    if (op.getAntialias()) {
      writer.requireOpset(18);
      node.setInt("antialias", 1);
    }
    return node.setString("mode", stringifyEnum(op.getMode()))
        .setString("coordinate_transformation_mode",
                   stringifyEnum(op.getCoordinates()))
        .setString("nearest_mode", stringifyEnum(op.getRounding()))
        .setFloat("cubic_coeff_a", op.getCubicCoefficient().convertToFloat())
        .setInt("exclude_outside", op.getExcludeOutside());
  }

  NodeWriter write(DepthToSpaceOp op) {
    return add("DepthToSpace")
        .setInt("blocksize", op.getBlockAttr().getInt())
        .setString("mode", op.getChannelsFirst() ? "CRD" : "DCR");
  }

  NodeWriter write(RecurrentOp op) {
    for (auto [index, size] :
         llvm::enumerate(op.getProperties().operandSegmentSizes))
      if (size == 0)
        inputs.insert(inputs.begin() + index, "");
    while (inputs.back().empty())
      inputs.pop_back();
    NodeWriter node =
        add(stringifyEnum(op.getKind()).upper(), op.getNumResults());
    node.setInt("hidden_size", op.getRecurrence().getType().getDimSize(2))
        .setString("direction", stringifyEnum(op.getDirection()))
        .setStrings(
            "activations",
            llvm::to_vector(op.getActivations().getAsValueRange<StringAttr>()))
        .setFloats("activation_alpha", op.getAlphas())
        .setFloats("activation_beta", op.getBetas());
    if (op.getClip())
      node.setFloat("clip", op.getClip()->convertToFloat());
    if (op.getKind() == Cell::Gru)
      node.setInt("linear_before_reset", op.getLinearBeforeReset());
    if (op.getKind() == Cell::Lstm)
      node.setInt("input_forget", op.getInputForget());
    return node;
  }
};

} // namespace

Names onnx::writeLayer(const OpWriter &start, Operation *op) {
  LayerWriter layers{start};
  return llvm::TypeSwitch<Operation *, Names>(op)
      .Case<AvgPoolOp, BatchNormOp, ConvOp, ConvTransposeOp, DepthToSpaceOp,
            MatMulOp, MaxPoolOp, RecurrentOp, ResizeOp, SoftmaxOp>(
          [&](auto typed) { return layers.write(typed).getOutputs(); })
      .Default(Names());
}
