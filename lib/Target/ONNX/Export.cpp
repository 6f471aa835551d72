//===- Export.cpp - From a network to an ONNX graph -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Annotations.h"
#include "Composites.h"
#include "ExportOps.h"
#include "ExportWeights.h"
#include "Graphs.h"
#include "quantopt/Dialect/Net/IR/Constants.h"
#include "quantopt/Dialect/Net/IR/CoreOps.h"

#include "quantopt/Dialect/Net/IR/Network.h"

#include "quantopt/Target/ONNX/ONNX.h"

#include "ModelSerializer.h"
#include "quantopt/Dialect/Net/IR/BinaryOps.h"
#include "quantopt/Dialect/Net/IR/IndexOps.h"
#include "quantopt/Dialect/Net/IR/NestedOps.h"
#include "quantopt/Dialect/Net/IR/Nesting.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::net;
using namespace quantopt::onnx;

/// Whether quantizing to `params` saturates at least as tightly as `clamp`.
static bool absorbs(const QuantParams &params, Clamp clamp) {
  return llvm::all_of(llvm::seq(params.scales.size()), [&](size_t group) {
    return params.quantize(clamp.min, group) == params.type.getMin() &&
           params.quantize(clamp.max, group) == params.type.getMax();
  });
}

static bool holdsSums(Value value) {
  return isQuantized(value.getType()) &&
         getQuantParams(value.getType()).type.bits == 32;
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

/// How one value appears in the graph.
struct Exported {
  /// What the names of its tensors start with.
  std::string baseName;
  /// The plain elements, or the stored integers.
  std::string stored;
  /// What ops read: `stored`, or its DequantizeLinear once that is needed.
  std::string real;
  std::string scale, zeroPoint;
  bool isFourBit = false;
  /// The floats of weights, as a runtime folds them.
  std::string expanded;
  std::optional<DynamicInput> dynamic;
};

class GraphExporter {
public:
  /// `unknown` collects the ops that ONNX cannot express.
  GraphExporter(GraphProto &graph, GraphWriter &writer,
                llvm::SetVector<StringRef> &unknown)
      : graph(graph), writer(writer), unknown(unknown) {}

  Error exportNetwork(func::FuncOp network) {
    std::vector<std::string> outputNames = getOutputNames(network);
    for (const std::string &name : outputNames)
      writer.reserveTensorName(name);
    for (BlockArgument input : network.getArguments()) {
      std::string name = getTensorName(input);
      writer.reserveTensorName(name);
      describePort(*graph.add_input(), name, input.getType(),
                   network.getArgAttrDict(input.getArgNumber()));
      values[input] = {name, name};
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
      std::string tensor = readStored(result, name);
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
        const Exported &outer = lookUp(passed, name + ".constant");
        inner.values[argument] = {outer.baseName, outer.stored};
        continue;
      }
      std::string tensor = writer.claimTensorName(name + ".input");
      describePort(*nested.add_input(), tensor, argument.getType());
      inner.values[argument] = {tensor, tensor};
    }
    writer.switchTo(nested);
    inner.exportOps(body);
    // An output must come from a node of this graph.
    for (Value result : body.getTerminator()->getOperands())
      describePort(*nested.add_output(),
                   writer
                       .addNode("Identity", name + ".result",
                                inner.readStored(result, name + ".constant"))
                       .getOutput(),
                   result.getType());
    writer.switchTo(graph);
    return nested;
  }

  SmallVector<std::string, 1> writeControlFlow(Operation *op, StringRef name,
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
    return llvm::map_to_vector<1>(
        llvm::seq(static_cast<int>(op->getNumResults())),
        [&](int index) { return node.getOutput(index); });
  }
  void exportComposite(CompositeOp op, StringRef name,
                       ArrayRef<std::string> inputs) {
    std::vector<std::string> outputs;
    for (Value result : op.getResults()) {
      bool isInput = op.getDomain() == kInputDomain;
      outputs.push_back(isInput ? op.getOpType().str()
                                : writer.claimTensorName(name + "_output"));
      values[result] = {name.str(), outputs.back()};
      if (isInput)
        return;
      if (op.isOpaque() && isa<TensorType>(result.getType()))
        describePort(*graph.add_value_info(), outputs.back(), result.getType());
    }
    writer.addForeignNode(restoreNode(op, inputs, outputs), name,
                          static_cast<int64_t>(op.getVersion()));
  }

  /// Constants are written at their first use, and named after it.
  Exported &lookUp(Value value, const Twine &useName) {
    auto constant = value.getDefiningOp<ConstantOp>();
    if (!constant)
      return values[value];
    // Equal constants are one, whether or not CSE has run.
    auto [first, isNew] =
        constants.try_emplace({constant.getValue(), value.getType()}, value);
    Exported &exported = values[first->second];
    if (isNew) {
      exported.baseName = useName.str();
      exported.isFourBit = shouldPack(value);
      exported.stored = writer.addInitializer(useName, getConstant(value),
                                              exported.isFourBit);
    }
    return exported;
  }

  /// ONNX Runtime's integer kernels take low-bit weights only as bytes, so
  /// these are packed only on request, or where the op runs in float anyway.
  static bool shouldPack(Value constant) {
    auto config = constant.getParentRegion()
                      ->getParentOfType<ModuleOp>()
                      ->getAttrOfType<DictionaryAttr>(kConfigAttr);
    auto request = config ? config.getAs<BoolAttr>("pack_weights") : nullptr;

    return isQuantized(constant.getType()) &&
           getQuantParams(constant.getType()).type.bits <= 4 &&
           llvm::none_of(constant.getUsers(), isDynamicLayer) &&
           llvm::all_of(constant.getUsers(), [&](Operation *user) {
             return (request && request.getValue()) ||
                    isa<DequantizeOp>(user) ||
                    (isa<WeightedOpInterface>(user) &&
                     !isQuantized(user->getOperand(0).getType()));
           });
  }

  std::string readStored(Value value, const Twine &useName) {
    return lookUp(value, useName).stored;
  }

  std::string readReal(Value value, const Twine &useName) {
    Exported &exported = lookUp(value, useName);
    if (!isQuantized(value.getType()))
      return exported.stored;
    if (exported.real.empty())
      exported.real =
          addCast("DequantizeLinear", exported.stored, value, exported);
    return exported.real;
  }

  std::string readOperand(OpOperand &operand, const Twine &useName) {
    Operation *op = operand.getOwner();
    if (op->hasTrait<ReadsShapeOnly>())
      return readStored(operand.get(), useName);
    Value weights = findStoredWeights(operand);
    if (!weights)
      return readReal(operand.get(), useName);
    if (isDynamicLayer(op))
      return readStored(weights, useName);
    if (!op->getParentOfType<ModuleOp>()->hasAttr(kExpandWeightsAttr) ||
        !canExpand(weights))
      return readReal(weights, useName);
    Exported &exported = lookUp(weights, useName);
    if (exported.expanded.empty())
      exported.expanded =
          writeExpanded(writer, exported.baseName, weights, exported.stored);
    return exported.expanded;
  }

  SmallVector<std::string> readPacked(UnpackOp blocks, StringRef name) {
    SmallVector<std::string> packed;
    for (auto [operand, suffix] : llvm::zip(
             blocks.getOperands(),
             std::array{".weights", ".weights_scale", ".weights_zero_point"}))
      packed.push_back(readStored(operand, name + suffix));
    return packed;
  }

  std::string writeDynamic(MatMulOp op, StringRef name,
                           ArrayRef<std::string> inputs) {
    Exported &input = lookUp(op.getInput(), name + ".constant");
    if (!input.dynamic)
      input.dynamic = writeDynamicInput(writer, input.baseName, inputs[0]);
    return writeDynamicMatMul(writer, op, name, *input.dynamic, inputs);
  }

  /// ONNX Runtime would fuse a per-axis QuantizeLinear into a kernel that then
  /// refuses it. So this divides `tensor` first, and returns scales of 1.
  std::string divideByScales(std::string &tensor, const QuantParams &params,
                             size_t rank, StringRef baseName) {
    Shape shape(rank, 1);
    shape[*params.granularity.axis] = std::ssize(params.scales);
    std::string divisors = writer.addInitializer(
        baseName + "_divisors", Tensor::copyOf<float>(shape, params.scales));
    tensor = writer.addNode("Div", baseName + ".div", {tensor, divisors})
                 .getOutput();
    return writer.addInitializer(
        baseName + "_ones",
        Tensor::vectorOf<float>(std::vector<float>(params.scales.size(), 1)));
  }

  /// Adds a QuantizeLinear or DequantizeLinear with the parameters of `value`.
  std::string addCast(StringRef opType, std::string input, Value value,
                      Exported &exported) {
    QuantParams params = getQuantParams(value.getType());
    const auto &[axis, blockSize] = params.granularity;
    if (exported.scale.empty()) {
      Shape shape =
          params.granularity.getGroupShape(getTensorType(value).getShape());
      exported.scale =
          writer.addInitializer(exported.baseName + "_scale",
                                Tensor::copyOf<float>(shape, params.scales));
      exported.zeroPoint = writer.addInitializer(
          exported.baseName + "_zero_point",
          Tensor::copyOf<int32_t>(shape, params.zeroPoints)
              .convertTo(params.type.getStorageType()),
          exported.isFourBit);
    }
    if (params.type.bits == 16 || exported.isFourBit || blockSize) {
      writer.enter(exported.baseName);
      writer.requireOpset(21);
    }
    bool quantizes = opType == "QuantizeLinear";
    std::string scale = exported.scale;
    if (quantizes && axis && !blockSize)
      scale = divideByScales(input, params, getTensorType(value).getRank(),
                             exported.baseName);
    NodeWriter node = writer.addNode(
        opType, exported.baseName + (quantizes ? "_quantized" : "_dequantized"),
        {input, scale, exported.zeroPoint}, "");
    if (axis)
      node.setInt("axis", static_cast<int64_t>(*axis));
    if (blockSize)
      node.setInt("block_size", blockSize);
    return node.getOutput();
  }

  /// Records that `tensor`, once clamped and quantized, is `result`.
  void define(Value result, StringRef baseName, std::string tensor,
              Clamp clamp = {}) {
    Exported exported{baseName.str()};
    auto addClamp = [&](Clamp bounds, ElementType type) {
      if (!bounds.isIdentity())
        tensor = writeClamp(writer, baseName + ".clamp", tensor, bounds, type);
    };
    if (!isQuantized(result.getType())) {
      addClamp(clamp, getStorageType(result.getType()));
      exported.stored = tensor;
    } else if (QuantParams params = getQuantParams(result.getType());
               params.type.bits == 32) {
      // QuantizeLinear has no int32, and sums need no rounding.
      addClamp(clamp, ElementType::F32);
      exported.stored = exported.real = tensor;
    } else {
      if (absorbs(params, clamp))
        clamp = {};
      if (params.type.bits < 8 || params.type.isNarrow)
        clamp = {std::max(clamp.min, params.dequantize(params.type.getMin())),
                 std::min(clamp.max, params.dequantize(params.type.getMax()))};
      // Between an op and its Q, a clamp would keep the op in float. After a
      // first Q and DQ it gives the same integers.
      if (!clamp.isIdentity() &&
          isa<QuantizableOpInterface>(result.getDefiningOp()))
        tensor = addCast("DequantizeLinear",
                         addCast("QuantizeLinear", tensor, result, exported),
                         result, exported);
      addClamp(clamp, ElementType::F32);
      exported.stored = addCast("QuantizeLinear", tensor, result, exported);
    }
    values[result] = std::move(exported);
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
      Exported source = lookUp(input, "constant");
      values[result] = {source.baseName, source.stored};
    } else {
      std::string real = readReal(input, "constant");
      define(result, std::string(lookUp(input, "").baseName), real);
    }
  }

  /// Returns false if ONNX cannot express `op`.
  bool exportOp(Operation *op) {
    // Their readers write them.
    if (isa<ConstantOp>(op) || (isa<DequantizeOp>(op) && !op->use_empty() &&
                                llvm::all_of(op->getUses(), findStoredWeights)))
      return true;
    if (isa<UnpackOp>(op))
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
      define(op->getResult(0), getNodeName(op),
             readStored(op->getOperand(0), ""));
      return true;
    }

    StringRef name = getNodeName(op).empty() ? op->getName().stripDialect()
                                             : getNodeName(op);
    writer.enter(name);
    // Ops have gained their rarer types late.
    if (llvm::any_of(op->getResultTypes(),
                     [](Type type) {
                       return isa<BFloat16Type, Float16Type>(
                           getElementTypeOrSelf(type));
                     }) &&
        (isa<RangeOp>(op) || !getElementTypeOrSelf(op->getResult(0)).isF16()))
      writer.approachOpset(kNewestOpset);
    SmallVector<std::string> inputs;
    auto holder = dyn_cast<NestingOpInterface>(op);
    for (OpOperand &operand : op->getOpOperands().drop_back(
             holder ? holder.getPassedOperands().size() : 0))
      if (!findBlocks(op) || operand.get() != findBlocks(op).getResult())
        inputs.push_back(readOperand(
            operand, name + getUseSuffix(op, operand.getOperandNumber())));
    if (std::optional<unsigned> gate = findGate(op)) {
      StringRef adapter = getNodeName(*op->user_begin());
      inputs[*gate] = writer
                          .addNode("Mul", adapter,
                                   {inputs[*gate],
                                    readStored(op->user_begin()->getOperand(1),
                                               adapter + ".constant")})
                          .getOutput();
    }
    if (auto composite = dyn_cast<CompositeOp>(op)) {
      exportComposite(composite, name, inputs);
      return true;
    }
    SmallVector<std::string, 1> tensors;
    if (holder)
      tensors = writeControlFlow(op, name, inputs);
    else if (findBlocks(op))
      tensors = {writeWithBlocks(writer, op, name, inputs,
                                 readPacked(findBlocks(op), name))};
    else if (isa<MatMulOp>(op) && isDynamicLayer(op))
      tensors = {writeDynamic(cast<MatMulOp>(op), name, inputs)};
    else
      tensors = writeOp(writer, op, name, inputs);
    auto clampable = dyn_cast<ClampableOpInterface>(op);
    for (auto [result, tensor] : llvm::zip(op->getResults(), tensors))
      define(result, name, tensor,
             clampable ? clampable.getFusedClamp() : Clamp());
    return !tensors.empty();
  }

  GraphProto &graph;
  GraphWriter &writer;
  llvm::SetVector<StringRef> &unknown;
  DenseMap<Value, Exported> values;
  DenseMap<std::pair<Attribute, Type>, Value> constants;
};

} // namespace

/// The graphs of a foreign node keep the names of their tensors.
static void reserveInnerNames(NodeProto &node, GraphWriter &writer) {
  for (GraphProto *graph : getGraphs(node)) {
    for (const ValueInfoProto &input : graph->input())
      writer.reserveTensorName(input.name());
    for (const TensorProto &tensor : graph->initializer())
      writer.reserveTensorName(tensor.name());
    for (NodeProto &inner : *graph->mutable_node()) {
      for (const std::string &output : inner.output())
        writer.reserveTensorName(output);
      reserveInnerNames(inner, writer);
    }
  }
}

static Error exportGraph(func::FuncOp network, ModuleOp module,
                         ModelProto &model, StringRef path,
                         LooseWeights &weights) {
  std::optional<int> wanted;
  if (auto config = module->getAttrOfType<DictionaryAttr>(kConfigAttr))
    if (auto opset = config.getAs<IntegerAttr>("opset"))
      wanted = static_cast<int>(opset.getValue().getLimitedValue(kNewestOpset));
  Opsets source = readSourceOpsets(module);
  int ceiling = source.contains("")
                    ? static_cast<int>(std::clamp<int64_t>(
                          source.at(""), kLowestOpset, kNewestOpset))
                    : kNewestOpset;
  GraphWriter writer(*model.mutable_graph(), source, wanted.value_or(ceiling));
  for (const std::string &name : getForeignInputs(module))
    writer.reserveTensorName(name);
  network.walk([&](CompositeOp op) {
    if (!op.isOpaque())
      return;
    NodeProto node =
        restoreNode(op, std::vector<std::string>(op.getNumOperands()),
                    std::vector<std::string>(op.getNumResults()));
    reserveInnerNames(node, writer);
  });

  llvm::SetVector<StringRef> unknown;
  QO_TRY(GraphExporter(*model.mutable_graph(), writer, unknown)
             .exportNetwork(network));
  QO_ASSIGN(Opsets opsets, writer.finish(path, wanted));
  declareOpsets(opsets, model);
  weights = writer.takeLooseWeights();
  return Error::success();
}

Error quantopt::exportOnnx(ModuleOp module, raw_ostream &os, StringRef path) {
  if (auto stage = module->getAttrOfType<StringAttr>(kStageAttr);
      stage && stage == "integer")
    return makeError("ONNX cannot express the integer form; export before "
                     "--lower-to-integer, or write a .mlir file");
  // ONNX has no plain nesting. A copy shares the weights.
  OwningOpRef<ModuleOp> copy;
  if (module
          .walk([](Operation *op) {
            return isa<func::CallOp, SubgraphOp>(op) ? WalkResult::interrupt()
                                                     : WalkResult::advance();
          })
          .wasInterrupted()) {
    copy = module.clone();
    module = *copy;
  }
  QO_ASSIGN(func::FuncOp network, findNetwork(module));
  if (copy) {
    QO_TRY(expandCalls(network));
    assignNodeNames(network);
    inlineSubgraphs(network);
  }
  ModelProto model;
  model.set_producer_name("quant-opt");
  model.mutable_graph()->set_name(network.getName().str());
  LooseWeights weights;
  QO_TRY(exportGraph(network, module, model, path, weights));
  writeAnnotations(module, model);
  return serializeModel(model, weights, os);
}
