//===- ExportLayers.cpp - The ops that runtimes fuse ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Many of these are spelled so as to avoid a fault of ONNX Runtime's optimizer.

#include "Composites.h"
#include "ExportOps.h"
#include "ExportWeights.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

/// The integers that `value` is dequantized from in the file, if any.
static std::optional<QuantType> getStoredSource(Value value) {
  if (auto cast = value.getDefiningOp<DequantizeOp>())
    value = cast->getOperand(0);
  if (!isQuantized(value.getType()))
    return std::nullopt;
  return getQuantParams(value.getType()).type;
}

static bool hasQuantizedOps(Block &body) {
  return !body.getOps<DequantizeOp>().empty();
}

namespace {

struct LayerWriter : OpWriter {
  /// Whether the runtime is one that needs nothing between an op and its casts.
  bool needsSingleNodes;

  /// Puts an op that changes nothing before the node, so that ONNX Runtime does
  /// not fuse the two sides.
  void preventFusion() {
    if (needsSingleNodes)
      return;
    inputs[0] = writer.apply("Max", name + ".unfused", inputs[0]);
  }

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
    bool returnsFloats =
        isQuantized(op.getInput().getType()) && isF32Tensor(op);
    // ONNX Runtime would merge a MatMul and the sum after it into a float Gemm.
    bool feedsSum =
        returnsFloats && llvm::any_of(op->getUsers(), llvm::IsaPred<AddOp>);
    if (op.getType().getRank() == 2 &&
        (op.getBias() || op.getTransposed() || feedsSum)) {
      NodeWriter gemm = add("Gemm").setInt("transB", op.getTransposed());
      // It would do the same with a Gemm and the activation after it.
      bool isActivated =
          op.getClampAttr() ||
          llvm::any_of(op->getUsers(), llvm::IsaPred<UnaryOpInterface>);
      return returnsFloats && isActivated
                 ? writer.addNode("Max", name + ".unfused", gemm.getOutput())
                 : gemm;
    }
    if (op.getTransposed()) {
      auto order = llvm::to_vector(llvm::seq(rank));
      std::swap(order[rank - 1], order[rank - 2]);
      inputs[1] = writer.addTranspose(name, inputs[1], order);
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

  /// Whether `ceil_mode` adds a window. Before opset 22, ONNX's shape inference
  /// also counts one that starts in the padding.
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
    NodeWriter pool = addWindowed("MaxPool", op, op.getKernel())
                          .setInt("ceil_mode", roundsUp(op));
    // ONNX Runtime would move the cast before the pool, which is slow on bytes
    // with their channels first.
    auto conv = op.getInput().getDefiningOp<ConvOp>();
    if (conv && isF32Tensor(conv.getInput()) &&
        llvm::any_of(op->getUsers(), llvm::IsaPred<QuantizeOp>))
      return writer.addNode("Max", name + ".unfused", pool.getOutput());
    return pool;
  }

  /// ONNX Runtime's integer kernel for a mean over all pixels refuses to
  /// enlarge a sum 256 times.
  bool exceedsGlobalKernel(Operation *op) {
    Value input = op->getOperand(0);
    if (!isQuantized(input.getType()))
      return false;
    int64_t pixels =
        getNumElements(getTensorType(input).getShape().drop_front(2));
    return getQuantParams(input.getType()).scales[0] >=
           255 * getQuantParams(op->getResult(0).getType()).scales[0] *
               static_cast<float>(std::max<int64_t>(pixels, 1));
  }

  NodeWriter write(GlobalAvgPoolOp op) {
    if (exceedsGlobalKernel(op))
      preventFusion();
    return add("GlobalAveragePool");
  }

  NodeWriter write(AvgPoolOp op) {
    if (op.getDilations())
      writer.requireOpset(19);
    bool overhangs = roundsUp(op);
    bool countsPadding =
        op.getCountPadding() && (op.getPads() || op.getAutoPad());
    // ONNX Runtime counts the overhang as padding before opset 19, and in its
    // integer kernel, which has no dilations either.
    if (overhangs && countsPadding)
      writer.preferOpset(19);
    if (getStoredSource(op.getInput()) &&
        (op.getDilations() || (overhangs && countsPadding) ||
         exceedsGlobalKernel(op)))
      preventFusion();
    return addWindowed("AveragePool", op, op.getKernel())
        .setInt("ceil_mode", overhangs)
        .setInt("count_include_pad", countsPadding);
  }

  NodeWriter write(SoftmaxOp op) {
    // ONNX Runtime fuses the casts around a softmax into a kernel that
    // overflows on a single element, or with steps under 1/256.
    auto hasFineSteps = [](Value value) {
      return isQuantized(value.getType()) &&
             std::ranges::min(getQuantParams(value.getType()).scales) <
                 1.0F / 256;
    };
    int64_t extent = op.getType().getDimSize(op.getAxisAttr().getInt());
    bool overflows =
        extent == 1 || ShapedType::isDynamic(extent) || hasFineSteps(op) ||
        llvm::any_of(op->getUsers(), [&](Operation *user) {
          return isa<QuantizeOp>(user) && hasFineSteps(user->getResult(0));
        });
    if (overflows && getStoredSource(op.getInput()))
      preventFusion();
    return add(op.getLog() ? "LogSoftmax" : "Softmax")
        .setInt("axis", op.getAxisAttr().getInt());
  }

  NodeWriter write(ResizeOp op) {
    if (op.getCoordinates() == Coordinates::HalfPixelSymmetric)
      writer.requireOpset(19);
    // ONNX Runtime would spread the layout and the type of its integer kernels
    // to a cubic resize, and then refuse it. A pool of one element stops that.
    if (op.getMode() == ResizeMode::Cubic && op.getType().getRank() == 4 &&
        !needsSingleNodes && hasQuantizedOps(*op->getBlock()) &&
        !op.getInput().getDefiningOp<AvgPoolOp>()) {
      // It would move the padding into the pool, and refuse that.
      if (op.getInput().getDefiningOp<PadOp>())
        preventFusion();
      inputs[0] = writer.addNode("AveragePool", name + ".unfused", inputs[0])
                      .setInts("kernel_shape", Shape{1, 1})
                      .getOutput();
    }
    // Skips the region, and for sizes the scales too.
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
    // ONNX Runtime would drop the casts around it, but has no kernel for int8.
    if (std::optional<QuantType> type = getStoredSource(op.getInput());
        type && type->isSigned && type->bits <= 8)
      preventFusion();
    return add("DepthToSpace")
        .setInt("blocksize", op.getBlockAttr().getInt())
        .setString("mode", op.getChannelsFirst() ? "CRD" : "DCR");
  }

  NodeWriter write(RecurrentOp op) {
    for (auto [index, size] :
         llvm::enumerate(op.getProperties().operandSegmentSizes))
      if (size == 0)
        inputs.insert(inputs.begin() + index, "");
    bool isDynamic = isDynamicLayer(op);
    if (isDynamic)
      toDynamicLstmInputs(writer, op, name, inputs);
    while (inputs.back().empty())
      inputs.pop_back();
    NodeWriter node = add(isDynamic ? "DynamicQuantizeLSTM"
                                    : stringifyEnum(op.getKind()).upper(),
                          op.getNumResults());
    if (isDynamic)
      writer.moveToDomain(node, kMicrosoft);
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
  LayerWriter layers{
      start, op->getParentOfType<ModuleOp>()->hasAttr(kSingleNodesAttr)};
  return llvm::TypeSwitch<Operation *, Names>(op)
      .Case<AvgPoolOp, BatchNormOp, ConvOp, ConvTransposeOp, DepthToSpaceOp,
            GlobalAvgPoolOp, MatMulOp, MaxPoolOp, RecurrentOp, ResizeOp,
            SoftmaxOp>(
          [&](auto typed) { return layers.write(typed).getOutputs(); })
      .Default(Names());
}
