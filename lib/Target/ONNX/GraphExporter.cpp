//===- GraphExporter.cpp - Writes the ops of a network --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GraphExporter.h"
#include "Annotations.h"
#include "Composites.h"
#include "ExportOps.h"
#include "ExportedValues.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/EncodedOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/IR/OnnxHints.h"
#include "quantopt/Dialect/Net/IR/RecurrentOps.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

static bool holdsSums(Value value) {
  return isQuantized(value.getType()) &&
         getQuantParams(value.getType()).type.bits == 32;
}

static bool holdsHalves(Type type) {
  return isa<BFloat16Type, Float16Type>(getElementTypeOrSelf(type));
}

namespace {

class GraphExporter {
public:
  /// `unknown` collects the ops that ONNX cannot express.
  GraphExporter(GraphProto &graph, GraphWriter &writer,
                llvm::SetVector<StringRef> &unknown)
      : graph(graph), writer(writer), unknown(unknown), values(writer) {}

  Error exportNetwork(func::FuncOp network) {
    std::vector<std::string> outputNames = getOutputNames(network);
    for (const std::string &name : outputNames)
      writer.reserveTensorName(name);
    llvm::StringSet<> inputNames;
    for (BlockArgument input : network.getArguments()) {
      std::string name = getTensorName(input);
      inputNames.insert(name);
      writer.reserveTensorName(name);
      describePort(*graph.add_input(), name, input.getType(),
                   network.getArgAttrDict(input.getArgNumber()));
      values.bind(input, {name, name});
    }

    exportOps(network.front());
    if (!unknown.empty())
      return makeError("ONNX cannot express {0}; write a .mlir file instead",
                       formatNames(unknown.getArrayRef(), unknown.size()));

    for (auto [index, name, result] : llvm::enumerate(
             outputNames, network.front().getTerminator()->getOperands())) {
      if (holdsSums(result))
        return makeError("output '{0}' is quantized to 32 bits, which ONNX "
                         "cannot express; dequantize it",
                         name);
      std::string tensor = values.readStored(result, name);
      if (tensor != name && inputNames.contains(name))
        return makeError("an input and an output are both named '{0}'", name);
      writer.addOutput(tensor, name);
      describePort(*graph.add_output(), name, result.getType(),
                   network.getResultAttrDict(index));
    }
    return Error::success();
  }

private:
  void exportOps(Block &body) {
    for (Operation &op : body.without_terminator())
      if (!exportOp(&op))
        unknown.insert(op.getName().getStringRef());
  }

  /// Exports a nested graph, which reads the values that it is passed under
  /// their names in the outer graph.
  GraphProto exportNested(Block &body, const Twine &name) {
    GraphProto nested;
    nested.set_name(name.str());
    GraphExporter inner(nested, writer, unknown);
    for (BlockArgument argument : body.getArguments()) {
      if (Value passed = getPassedValue(argument)) {
        const Exported &outer = values.lookUp(passed, name + ".constant");
        inner.values.bind(argument, {outer.baseName, outer.stored});
        continue;
      }
      std::string tensor = writer.claimTensorName(name + ".input");
      describePort(*nested.add_input(), tensor, argument.getType());
      inner.values.bind(argument, {tensor, tensor});
    }
    writer.switchTo(nested);
    inner.exportOps(body);
    // An output must come from a node of this graph.
    for (Value result : body.getTerminator()->getOperands())
      describePort(
          *nested.add_output(),
          writer.apply("Identity", name + ".result",
                       inner.values.readStored(result, name + ".constant")),
          result.getType());
    writer.switchTo(graph);
    return nested;
  }

  Names writeControlFlow(Operation *op, StringRef name,
                         ArrayRef<std::string> inputs) {
    SmallVector<GraphProto, 2> graphs;
    for (Block *nested : getNestedNets(op))
      graphs.push_back(
          exportNested(*nested, name + ".graph" + Twine(graphs.size())));
    NodeWriter node = writer.addNode(isa<IfOp>(op) ? "If" : "Loop", name,
                                     inputs, "_output", op->getNumResults());
    node.setGraph(isa<IfOp>(op) ? "then_branch" : "body",
                  std::move(graphs.front()));
    if (isa<IfOp>(op))
      node.setGraph("else_branch", std::move(graphs.back()));
    return node.getOutputs();
  }

  void exportComposite(CompositeOp op, StringRef name,
                       ArrayRef<std::string> inputs) {
    std::vector<std::string> outputs;
    for (Value result : op.getResults()) {
      bool isInput = op.getDomain() == kInputDomain;
      outputs.push_back(isInput ? op.getOpType().str()
                                : writer.claimTensorName(name + "_output"));
      values.bind(result, {name.str(), outputs.back()});
      if (isInput)
        return;
      if (op.isOpaque() && isa<TensorType>(result.getType()))
        describePort(*graph.add_value_info(), outputs.back(), result.getType());
    }
    writer.addForeignNode(restoreNode(op, inputs, outputs), name,
                          static_cast<int64_t>(op.getVersion()));
  }

  std::string readOperand(OpOperand &operand, const Twine &useName) {
    Operation *op = operand.getOwner();
    if (op->hasTrait<ReadsShapeOnly>())
      return values.readStored(operand.get(), useName);
    if (isFourBitOperand(operand))
      return writer.addInitializer(useName, getConstant(operand.get()),
                                   /*asFourBit=*/true);
    return values.readReal(operand.get(), useName);
  }

  static StringRef getUseSuffix(Operation *op, unsigned index) {
    if (isa<RecurrentOp>(op) && (index == 1 || index == 2))
      return ".weights";
    if (!isa<WeightedOpInterface>(op) || index == 0)
      return ".constant";
    return index == 1 ? ".weights" : ".bias";
  }

  void exportCast(Operation *op) {
    Value input = op->getOperand(0);
    Value result = op->getResult(0);
    if (isa<ObserveOp, StorageCastOp>(op)) {
      Exported source = values.lookUp(input, "constant");
      values.bind(result, {source.baseName, source.stored});
    } else {
      std::string real = values.readReal(input, "constant");
      values.define(result, std::string(values.lookUp(input, "").baseName),
                    real);
    }
  }

  void exportRounding(RoundDynamicOp op) {
    std::string real = values.readReal(op.getInput(), "constant");
    std::string name = values.lookUp(op.getInput(), "").baseName;
    Names rounded =
        writer
            .addNode("DynamicQuantizeLinear", name + "_quantized", real, "", 3)
            .getOutputs();
    values.bind(op, {name, writer.apply("DequantizeLinear",
                                        name + "_dequantized", rounded, "")});
  }

  /// The barrier's node works on floats, so a quantized result shares the
  /// integers of its input.
  void exportBarrier(BarrierOp op, StringRef name) {
    SmallVector<std::string> inputs{
        values.readReal(op.getInput(), name + ".constant")};
    if (op.getKind() == BarrierKind::MaxWithLowest)
      inputs.push_back(writer.addInitializer(
          name + ".constant",
          makeScalar(std::numeric_limits<float>::lowest(), getRealType(op))));
    bool isPool = op.getKind() == BarrierKind::Pool;
    NodeWriter node =
        writer.addNode(isPool ? "AveragePool" : "Max", name, inputs);
    if (isPool)
      node.setInts("kernel_shape", Shape(op.getType().getRank() - 2, 1));
    Exported result = values.lookUp(op.getInput(), "");
    (isQuantized(op.getType()) ? result.real : result.stored) =
        node.getOutput();
    values.bind(op, {result.baseName, result.stored, result.real});
  }

  /// Returns false if ONNX cannot express `op`.
  bool exportOp(Operation *op) {
    // A constant is written when it is first read.
    if (isa<ConstantOp>(op))
      return true;
    // ONNX has no op that quantizes a hidden state or blocks dynamically.
    if (auto cell = dyn_cast<RecurrentOp>(op); cell && cell.getRoundsHidden())
      return false;
    if (auto rounding = dyn_cast<RoundDynamicOp>(op)) {
      exportRounding(rounding);
      return !rounding.getBlock();
    }
    // Ops that only pass a tensor on would forward the integers, not the
    // floats.
    if (auto decode = dyn_cast<DecodeOp>(op))
      return findQuantParams(decode) &&
             llvm::all_of(op->getUsers(), [](Operation *user) {
               return isa<QuantizeOp>(user) || (user->hasTrait<Named>() &&
                                                !isa<NestingOpInterface>(user));
             });
    // Sums stay floats in the file, so nothing can make or read their integers.
    if ((isa<QuantizeOp, RequantizeOp>(op) && holdsSums(op->getResult(0))) ||
        (isa<StorageCastOp>(op) && holdsSums(op->getOperand(0))))
      return false;
    if (isa<ObserveOp, StorageCastOp, QuantizeOp, DequantizeOp, RequantizeOp>(
            op)) {
      exportCast(op);
      return true;
    }
    if (!op->hasTrait<Named>())
      return false;

    StringRef name = getNodeName(op).empty() ? op->getName().stripDialect()
                                             : getNodeName(op);
    writer.enter(name);
    if (auto barrier = dyn_cast<BarrierOp>(op)) {
      exportBarrier(barrier, name);
      return true;
    }
    if (auto opset =
            dyn_cast_or_null<IntegerAttr>(getOnnxHint(op, kPreferredOpsetHint)))
      writer.preferOpset(
          static_cast<int>(opset.getValue().getLimitedValue(kNewestOpset)));
    // Only late opsets have bf16 for most ops, and f16 for a Range.
    if (llvm::any_of(op->getResultTypes(), holdsHalves) &&
        (isa<RangeOp>(op) || !getElementTypeOrSelf(op->getResult(0)).isF16()))
      writer.approachOpset(kNewestOpset);
    SmallVector<std::string> inputs;
    auto holder = dyn_cast<NestingOpInterface>(op);
    for (OpOperand &operand : op->getOpOperands().drop_back(
             holder ? holder.getPassedOperands().size() : 0))
      inputs.push_back(readOperand(
          operand, name + getUseSuffix(op, operand.getOperandNumber())));
    if (auto composite = dyn_cast<CompositeOp>(op)) {
      exportComposite(composite, name, inputs);
      return true;
    }
    Names tensors = holder ? writeControlFlow(op, name, inputs)
                           : writeOp(writer, op, name, inputs);
    for (auto [result, tensor] : llvm::zip(op->getResults(), tensors))
      values.define(result, name, tensor, net::getFusedClamp(op));
    return !tensors.empty();
  }

  GraphProto &graph;
  GraphWriter &writer;
  llvm::SetVector<StringRef> &unknown;
  ExportedValues values;
};

} // namespace

Error quantopt::onnx::exportNetwork(func::FuncOp network, GraphProto &graph,
                                    GraphWriter &writer) {
  llvm::SetVector<StringRef> unknown;
  return GraphExporter(graph, writer, unknown).exportNetwork(network);
}
