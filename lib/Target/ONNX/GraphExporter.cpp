//===- GraphExporter.cpp - Writes the ops of a network --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GraphExporter.h"
#include "Annotations.h"
#include "Composites.h"
#include "ExportOps.h"
#include "ExportWeights.h"
#include "ExportedValues.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"
#include "quantopt/Dialect/Net/IR/Network.h"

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

/// The operand of `op` that can take the factors of the adapter after it: the
/// gate of a product, with one value for each channel. That spares a pass over
/// the large tensor.
static std::optional<unsigned> findGate(Operation *op) {
  auto product = dyn_cast_or_null<MulOp>(op);
  if (!product || !isF32Tensor(product) || !product->hasOneUse() ||
      op->hasAttr(kAdapterAttr))
    return std::nullopt;
  auto adapter = dyn_cast<MulOp>(*product->user_begin());
  if (!adapter || !adapter->hasAttr(kAdapterAttr) ||
      !isConstant(adapter.getRhs()))
    return std::nullopt;
  ShapeRef factors = adapter.getRhs().getType().getShape();
  for (unsigned side : {1, 0})
    if (ShapeRef gate = getTensorType(op->getOperand(side)).getShape();
        factors.size() > 1 && gate.take_back(factors.size()) == factors)
      return side;
  return std::nullopt;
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
    for (BlockArgument input : network.getArguments()) {
      std::string name = getTensorName(input);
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
      if (tensor != name &&
          llvm::any_of(graph.input(),
                       [&name = name](auto &in) { return in.name() == name; }))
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

  /// The net reads what it is passed under the names of the graph around it.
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
    Value weights = findStoredWeights(operand);
    if (!weights && operand.get().getDefiningOp<DecodeOp>())
      return values.readReal(operand.get(), "constant");
    if (!weights)
      return values.readReal(skipDynamicRounding(operand.get()), useName);
    if (isDynamicLayer(op))
      return values.readStored(weights, useName);
    if (!op->getParentOfType<ModuleOp>()->hasAttr(kExpandWeightsAttr) ||
        !canExpand(weights))
      return values.readReal(weights, useName);
    Exported &exported = values.lookUp(weights, useName);
    if (exported.expanded.empty())
      exported.expanded =
          writeExpanded(writer, exported.baseName, weights, exported.stored);
    return exported.expanded;
  }

  SmallVector<std::string> readPacked(DecodeOp blocks, StringRef name) {
    SmallVector<std::string> packed;
    for (auto [operand, suffix] : llvm::zip(
             blocks.getOperands(),
             std::array{".weights", ".weights_scale", ".weights_zero_point"}))
      packed.push_back(values.readStored(operand, name + suffix));
    return packed;
  }

  std::string writeDynamic(MatMulOp op, StringRef name,
                           ArrayRef<std::string> inputs) {
    Exported &input =
        values.lookUp(skipDynamicRounding(op.getInput()), name + ".constant");
    if (!input.dynamic)
      input.dynamic = writeDynamicInput(writer, input.baseName, inputs[0]);
    return writeDynamicMatMul(writer, op, name, *input.dynamic, inputs);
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

  /// Returns false if ONNX cannot express `op`.
  bool exportOp(Operation *op) {
    // Their readers write them.
    if (isa<ConstantOp>(op))
      return true;
    if (isa<RoundDynamicOp>(op))
      return llvm::all_of(op->getUses(), [](OpOperand &use) {
        return use.getOperandNumber() == 0 && roundsDynamically(use.getOwner());
      });
    if (auto decode = dyn_cast<DecodeOp>(op);
        decode && findQuantParams(decode)) {
      // Other ops would read the stored integers in place of the floats.
      return llvm::all_of(op->getUsers(), [](Operation *user) {
        return isa<QuantizeOp>(user) ||
               (user->hasTrait<Named>() && !isa<NestingOpInterface>(user));
      });
    }
    if (isa<DecodeOp>(op))
      return llvm::all_of(op->getUses(), [&](OpOperand &use) {
        return findBlocks(use.getOwner()) &&
               use.getOperandNumber() ==
                   (isa<MatMulOp>(use.getOwner()) ? 1U : 0U);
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
    if (op->hasAttr(kAdapterAttr) && isa<MulOp>(op) &&
        findGate(op->getOperand(0).getDefiningOp())) {
      values.define(op->getResult(0), getNodeName(op),
                    values.readStored(op->getOperand(0), ""));
      return true;
    }

    StringRef name = getNodeName(op).empty() ? op->getName().stripDialect()
                                             : getNodeName(op);
    writer.enter(name);
    // Ops have gained their rarer types late.
    if (llvm::any_of(op->getResultTypes(), holdsHalves) &&
        (isa<RangeOp>(op) || !getElementTypeOrSelf(op->getResult(0)).isF16()))
      writer.approachOpset(kNewestOpset);
    SmallVector<std::string> inputs;
    DecodeOp blocks = findBlocks(op);
    auto holder = dyn_cast<NestingOpInterface>(op);
    for (OpOperand &operand : op->getOpOperands().drop_back(
             holder ? holder.getPassedOperands().size() : 0))
      if (!blocks || operand.get() != blocks.getResult())
        inputs.push_back(readOperand(
            operand, name + getUseSuffix(op, operand.getOperandNumber())));
    if (std::optional<unsigned> gate = findGate(op)) {
      StringRef adapter = getNodeName(*op->user_begin());
      inputs[*gate] = writer.apply(
          "Mul", adapter,
          {inputs[*gate], values.readStored(op->user_begin()->getOperand(1),
                                            adapter + ".constant")});
    }
    if (auto composite = dyn_cast<CompositeOp>(op)) {
      exportComposite(composite, name, inputs);
      return true;
    }
    Names tensors;
    if (holder)
      tensors = writeControlFlow(op, name, inputs);
    else if (blocks)
      tensors = {
          writeWithBlocks(writer, op, name, inputs, readPacked(blocks, name))};
    else if (isa<MatMulOp>(op) && isDynamicLayer(op))
      tensors = {writeDynamic(cast<MatMulOp>(op), name, inputs)};
    else
      tensors = writeOp(writer, op, name, inputs);
    auto clampable = dyn_cast<ClampableOpInterface>(op);
    for (auto [result, tensor] : llvm::zip(op->getResults(), tensors))
      values.define(result, name, tensor,
                    clampable ? clampable.getFusedClamp() : Clamp());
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
  if (auto config =
          network->getParentOp()->getAttrOfType<DictionaryAttr>(kConfigAttr)) {
    auto target = config.getAs<StringAttr>("target");
    writer.isForOnnxRuntime =
        !target || target.getValue().equals_insensitive("onnxruntime");
  }
  llvm::SetVector<StringRef> unknown;
  return GraphExporter(graph, writer, unknown).exportNetwork(network);
}
