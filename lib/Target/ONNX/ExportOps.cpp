//===- ExportOps.cpp - The ONNX nodes for one op --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExportOps.h"

#include "SimpleOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

ElementType onnx::getRealType(Value value) {
  return isQuantized(value.getType()) ? ElementType::F32
                                      : getStorageType(value.getType());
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

struct PlainWriter : OpWriter {
  void appendInput(StringRef suffix, const Tensor &value) {
    inputs.push_back(writer.addInitializer(name + suffix, value));
  }
  void appendInput(StringRef suffix, ShapeRef values) {
    appendInput(suffix, Tensor::vectorOf(values));
  }
  template <typename Op>
  NodeWriter addAlongAxis(StringRef opType, Op op, size_t numOutputs = 1) {
    return add(opType, numOutputs).setInt("axis", op.getAxisAttr().getInt());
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

  NodeWriter write(FlattenOp op) { return addAlongAxis("Flatten", op); }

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

  NodeWriter write(SliceOp op) {
    appendInput(".axes", op.getAxes());
    if (std::optional<ShapeRef> steps = op.getSteps())
      appendInput(".steps", *steps);
    return add("Slice");
  }

  NodeWriter write(GatherOp op) { return addAlongAxis("Gather", op); }

  NodeWriter write(PadOp op) {
    if (op.getMode() == PadMode::Wrap)
      writer.requireOpset(19);
    if (!op.getValue().isZero())
      appendInput(".value",
                  makeScalar(op.getValue().convertToDouble(), getRealType(op)));
    return add("Pad").setString("mode", stringifyEnum(op.getMode()));
  }

  NodeWriter write(ConcatOp op) { return addAlongAxis("Concat", op); }

  NodeWriter write(CompareOp op) {
    bool isLogic = op.getLhs().getType().getElementType().isInteger(1);
    switch (op.getPredicate()) {
    case Predicate::Equal:
      if (!isLogic || op.getRhs().getType().getRank() != 0 ||
          getSplat(op.getRhs()) != 0.0)
        return add("Equal");
      return writer.addNode("Not", name, inputs.front());
    case Predicate::NotEqual:
      return isLogic ? add("Xor")
                     : writer.addNode("Not", name + ".not",
                                      add("Equal").getOutput());
    case Predicate::Less:
      return add("Less");
    case Predicate::LessOrEqual:
      return add("LessOrEqual");
    }
    llvm_unreachable("unknown predicate");
  }

  NodeWriter write(SelectOp) { return add("Where"); }
  NodeWriter write(NonZeroOp) { return add("NonZero"); }

  NodeWriter write(CumSumOp op) {
    writer.approachOpset(14);
    appendInput(".axis",
                Tensor::copyOf<int64_t>({}, op.getAxisAttr().getInt()));
    return add("CumSum")
        .setInt("exclusive", op.getExclusive())
        .setInt("reverse", op.getReverse());
  }

  NodeWriter write(ArgMaxOp op) {
    return addAlongAxis(op.getSmallest() ? "ArgMin" : "ArgMax", op)
        .setInt("select_last_index", op.getLast());
  }

  NodeWriter write(NonMaxSuppressionOp op) {
    return add("NonMaxSuppression")
        .setInt("center_point_box", op.getCentered());
  }

  NodeWriter write(GatherElementsOp op) {
    return addAlongAxis("GatherElements", op);
  }

  /// ONNX takes tuples of indices only as int64.
  void widenIndices(Value indices) {
    if (getStorageType(indices.getType()) != ElementType::I64)
      inputs[1] =
          writer.addCast(name + ".indices", inputs[1], ElementType::I64);
  }

  NodeWriter write(GatherNDOp op) {
    widenIndices(op.getIndices());
    return add("GatherND")
        .setInt("batch_dims", static_cast<int64_t>(op.getBatchAxes()));
  }

  NodeWriter addScatter(StringRef opType, std::optional<ReduceKind> kind) {
    if (!kind)
      return add(opType);
    writer.requireOpset(
        kind == ReduceKind::Min || kind == ReduceKind::Max ? 18 : 16);
    return add(opType).setString("reduction", kind == ReduceKind::Sum ? "add"
                                              : kind == ReduceKind::Prod
                                                  ? "mul"
                                                  : stringifyEnum(*kind));
  }

  NodeWriter write(ScatterElementsOp op) {
    return addScatter("ScatterElements", op.getReduction())
        .setInt("axis", op.getAxisAttr().getInt());
  }

  NodeWriter write(ScatterNDOp op) {
    widenIndices(op.getIndices());
    return addScatter("ScatterND", op.getReduction());
  }

  NodeWriter write(GridSampleOp op) {
    static constexpr StringRef kPaddings[] = {"zeros", "reflection", "border"};
    writer.requireOpset(op.getType().getRank() == 4 ? 16 : 20);
    return add("GridSample")
        .setString("mode", (op.getMode() == ResizeMode::Nearest ? "" : "bi") +
                               stringifyEnum(op.getMode()).str())
        .setString("padding_mode",
                   kPaddings[static_cast<size_t>(op.getPadding())])
        .setInt("align_corners", op.getAlignCorners());
  }

  Names writeSimple(Operation *op) {
    const auto *simple = llvm::find_if(kSimpleOps, [&](const SimpleOp &entry) {
      return entry.netName == op->getName().getStringRef();
    });
    if (simple == std::end(kSimpleOps))
      return {};
    writer.requireOpset(simple->opset);
    // Arithmetic on small integers came with opset 14.
    if (!isFloat(getRealType(op->getResult(0))) &&
        getByteWidth(getRealType(op->getResult(0))) < 4)
      writer.requireOpset(14);
    NodeWriter node = add(simple->onnxName);
    for (StringAttr key : op->getName().getAttributeNames())
      if (auto value = op->getAttrOfType<FloatAttr>(key))
        node.setFloat(key, static_cast<float>(value.getValueAsDouble()));
    return node.getOutputs();
  }
};

} // namespace

Names onnx::writeOp(GraphWriter &writer, Operation *op, StringRef name,
                    ArrayRef<std::string> inputs) {
  PlainWriter plain{{writer, name, SmallVector<std::string>(inputs)}};
  for (auto writeFamily : {writeFunction, writeLayer})
    if (Names results = writeFamily(plain, op); !results.empty())
      return results;
  return llvm::TypeSwitch<Operation *, Names>(op)
      .Case<ArgMaxOp, CastOp, CompareOp, ConcatOp, CumSumOp, FlattenOp,
            GatherElementsOp, GatherNDOp, GatherOp, GridSampleOp, MaxOp, MinOp,
            ModOp, NonMaxSuppressionOp, NonZeroOp, PadOp, RangeOp, ReduceOp,
            RemOp, ReshapeOp, ScatterElementsOp, ScatterNDOp, SelectOp, ShapeOp,
            SliceOp, SqueezeOp, TransposeOp, UnsqueezeOp>(
          [&](auto typed) { return plain.write(typed).getOutputs(); })
      .Case([&](ClampOp clamp) {
        return Names{writeClamp(writer, name, inputs[0],
                                toClamp(clamp.getBoundsAttr()),
                                getRealType(clamp))};
      })
      .Case([&](TopKOp top) {
        return Names{plain.addAlongAxis("TopK", top, 2)
                         .setInt("largest", !top.getSmallest())
                         .getOutput(1)};
      })
      .Default([&](Operation *other) { return plain.writeSimple(other); });
}
