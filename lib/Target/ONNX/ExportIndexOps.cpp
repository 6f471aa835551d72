//===- ExportIndexOps.cpp - Ops that compare, index and recur -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Composites.h"
#include "ExportOps.h"
#include "ExportWeights.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

namespace {
struct IndexOpWriter {
  GraphWriter &writer;
  StringRef name;
  SmallVector<std::string> inputs;

  NodeWriter add(StringRef opType, size_t numOutputs = 1) {
    return writer.addNode(opType, name, inputs, "_output", numOutputs);
  }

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
    inputs.push_back(writer.addInitializer(
        name + ".axis",
        Tensor::copyOf<int64_t>({}, op.getAxisAttr().getInt())));
    return add("CumSum")
        .setInt("exclusive", op.getExclusive())
        .setInt("reverse", op.getReverse());
  }

  NodeWriter write(ArgMaxOp op) {
    return add(op.getSmallest() ? "ArgMin" : "ArgMax")
        .setInt("axis", op.getAxisAttr().getInt())
        .setInt("select_last_index", op.getLast());
  }

  NodeWriter write(NonMaxSuppressionOp op) {
    return add("NonMaxSuppression")
        .setInt("center_point_box", op.getCentered());
  }

  NodeWriter write(GatherElementsOp op) {
    return add("GatherElements").setInt("axis", op.getAxisAttr().getInt());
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

  Names writeRecurrent(RecurrentOp op) {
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
    return node.getOutputs();
  }
};
} // namespace

Names onnx::writeIndexOp(GraphWriter &writer, Operation *op, StringRef name,
                         ArrayRef<std::string> inputs) {
  IndexOpWriter opWriter{writer, name, SmallVector<std::string>(inputs)};
  return llvm::TypeSwitch<Operation *, Names>(op)
      .Case<ArgMaxOp, CompareOp, CumSumOp, GatherElementsOp, GatherNDOp,
            GridSampleOp, NonMaxSuppressionOp, NonZeroOp, ScatterElementsOp,
            ScatterNDOp, SelectOp>(
          [&](auto typed) { return Names{opWriter.write(typed).getOutput()}; })
      .Case([&](TopKOp top) {
        return Names{opWriter.add("TopK", 2)
                         .setInt("axis", top.getAxisAttr().getInt())
                         .setInt("largest", !top.getSmallest())
                         .getOutput(1)};
      })
      .Case([&](RecurrentOp recurrent) {
        return opWriter.writeRecurrent(recurrent);
      })
      .Default([](Operation *) { return Names(); });
}
