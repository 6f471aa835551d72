//===- ExportOps.cpp - The ONNX nodes for one op --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExportOps.h"

#include "SimpleOps.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/LinearOps.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/ShapeOps.h"
#include "quantopt/Dialect/Net/IR/SpatialOps.h"
#include "quantopt/Dialect/Net/IR/UnaryOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include <cmath>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

ElementType onnx::getRealType(Value value) {
  return isQuantized(value.getType()) ? ElementType::F32
                                      : getStorageType(value.getType());
}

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

std::string onnx::writeClamp(GraphWriter &writer, const Twine &name,
                             const std::string &input, Clamp clamp,
                             ElementType type) {
  if (clamp.isRelu())
    return writer.apply("Relu", name, input);
  auto addBound = [&](StringRef suffix, float bound) {
    return writer.addInitializer(name + suffix, makeScalar(bound, type));
  };
  return writer.apply(
      "Clip", name,
      {input, addBound(".min", clamp.min), addBound(".max", clamp.max)});
}

namespace {

/// One `write` for each op that is not in `kSimpleOps`.
struct OpWriter {
  GraphWriter &writer;
  StringRef name;
  SmallVector<std::string> inputs;
  /// Whether the runtime is one that needs nothing between an op and its casts.
  bool needsSingleNodes;

  NodeWriter add(StringRef opType) {
    return writer.addNode(opType, name, inputs);
  }

  void appendInput(StringRef suffix, const Tensor &value) {
    inputs.push_back(writer.addInitializer(name + suffix, value));
  }
  void appendInput(StringRef suffix, ShapeRef values) {
    appendInput(suffix, Tensor::vectorOf(values));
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

  NodeWriter write(ReduceOp op) {
    if (getRealType(op) == ElementType::Bool)
      writer.requireOpset(20);
    if (op.getAxes().empty())
      return add("Identity");
    if (op.getKind() == ReduceKind::Sum) {
      appendInput(".axes", op.getAxes());
      return add("ReduceSum").setInt("keepdims", op.getKeepDims());
    }
    return add("Reduce" + llvm::convertToCamelFromSnakeCase(
                              stringifyEnum(op.getKind()), true))
        .setInts("axes", op.getAxes())
        .setInt("keepdims", op.getKeepDims());
  }

  /// Puts an op that changes nothing before the node, so that ONNX Runtime does
  /// not fuse the two sides.
  void preventFusion() {
    if (needsSingleNodes)
      return;
    inputs[0] = writer.apply("Max", name + ".unfused", inputs[0]);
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

  NodeWriter write(CastOp op) {
    return add("Cast").setInt("to", toDataType(getRealType(op)));
  }

  NodeWriter write(MinOp op) {
    return add(getRealType(op) == ElementType::Bool ? "And" : "Min");
  }
  NodeWriter write(MaxOp op) {
    return add(getRealType(op) == ElementType::Bool ? "Or" : "Max");
  }
  NodeWriter write(ModOp) { return add("Mod"); }
  NodeWriter write(RemOp) { return add("Mod").setInt("fmod", 1); }

  NodeWriter write(RangeOp op) {
    for (auto [input, operand] : llvm::zip_equal(inputs, op.getOperands()))
      if (getTensorType(operand).getRank() != 0)
        input = writer.apply("Squeeze", name + ".scalar", input);
    return add("Range");
  }

  NodeWriter write(ShapeOp) { return add("Shape"); }

  NodeWriter write(ReshapeOp op) {
    if (!op.getAllowZero())
      return add("Reshape");
    writer.requireOpset(14);
    return add("Reshape").setInt("allowzero", 1);
  }

  NodeWriter write(FlattenOp op) {
    return add("Flatten").setInt("axis", op.getAxisAttr().getInt());
  }

  NodeWriter write(SqueezeOp op) {
    if (op.getAxes().empty())
      return add("Identity");
    appendInput(".axes", op.getAxes());
    return add("Squeeze");
  }

  NodeWriter write(UnsqueezeOp op) {
    appendInput(".axes", op.getAxes());
    return add("Unsqueeze");
  }

  NodeWriter write(TransposeOp op) {
    return add("Transpose").setInts("perm", op.getPermutation());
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

  NodeWriter write(SliceOp op) {
    appendInput(".axes", op.getAxes());
    if (std::optional<ShapeRef> steps = op.getSteps())
      appendInput(".steps", *steps);
    return add("Slice");
  }

  NodeWriter write(GatherOp op) {
    return add("Gather").setInt("axis", op.getAxisAttr().getInt());
  }

  NodeWriter write(PadOp op) {
    if (op.getMode() == PadMode::Wrap)
      writer.requireOpset(19);
    if (!op.getValue().isZero())
      appendInput(".value",
                  makeScalar(op.getValue().convertToDouble(), getRealType(op)));
    return add("Pad").setString("mode", stringifyEnum(op.getMode()));
  }

  NodeWriter write(ConcatOp op) {
    return add("Concat").setInt("axis", op.getAxisAttr().getInt());
  }

  std::optional<std::string> writeSimple(Operation *op) {
    const auto *simple = llvm::find_if(kSimpleOps, [&](const SimpleOp &entry) {
      return entry.netName == op->getName().getStringRef();
    });
    if (simple == std::end(kSimpleOps))
      return std::nullopt;
    writer.requireOpset(simple->opset);
    // Arithmetic on small integers came with opset 14.
    if (!isFloat(getRealType(op->getResult(0))) &&
        getByteWidth(getRealType(op->getResult(0))) < 4)
      writer.requireOpset(14);
    NodeWriter node = add(simple->onnxName);
    for (StringAttr key : op->getName().getAttributeNames())
      if (auto value = op->getAttrOfType<FloatAttr>(key))
        node.setFloat(key, static_cast<float>(value.getValueAsDouble()));
    return node.getOutput();
  }
};

} // namespace

Names onnx::writeOp(GraphWriter &writer, Operation *op, StringRef name,
                    ArrayRef<std::string> inputs) {
  if (std::optional<std::string> spelled =
          writeFunction(writer, op, name, inputs))
    return {*spelled};
  OpWriter opWriter{writer, name, SmallVector<std::string>(inputs),
                    op->getParentOfType<ModuleOp>()->hasAttr(kSingleNodesAttr)};
  auto result =
      llvm::TypeSwitch<Operation *, std::optional<std::string>>(op)
          .Case<AvgPoolOp, BatchNormOp, CastOp, ConcatOp, ConvOp,
                ConvTransposeOp, DepthToSpaceOp, FlattenOp, GatherOp,
                GlobalAvgPoolOp, MatMulOp, MaxOp, MaxPoolOp, MinOp, ModOp,
                PadOp, RangeOp, ReduceOp, RemOp, ReshapeOp, ResizeOp, ShapeOp,
                SliceOp, SoftmaxOp, SqueezeOp, TransposeOp, UnsqueezeOp>(
              [&](auto typed) { return opWriter.write(typed).getOutput(); })
          .Case([&](ClampOp clamp) {
            return writeClamp(writer, name, inputs[0],
                              toClamp(clamp.getBoundsAttr()),
                              getRealType(clamp));
          })
          .Default(
              [&](Operation *other) { return opWriter.writeSimple(other); });
  return result ? Names{*result} : writeIndexOp(writer, op, name, inputs);
}
