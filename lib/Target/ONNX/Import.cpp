//===- Import.cpp - From an ONNX graph to a network -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "NodeReader.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Target/ONNX/ONNX.h"
#include "llvm/ADT/MapVector.h"

#include <queue>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

static bool isStandardDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

/// The key of a node in the importer table.
static std::string getQualifiedType(const NodeProto &node) {
  return isStandardDomain(node.domain()) ? node.op_type()
                                         : node.domain() + "." + node.op_type();
}

static std::string getNodeName(const GraphProto &graph, int index) {
  const NodeProto &node = graph.node(index);
  return node.name().empty() ? node.op_type() + "_" + std::to_string(index)
                             : node.name();
}

static Error checkAllSupported(const GraphProto &graph,
                               const ImporterTable &table) {
  std::map<std::string, std::vector<std::string>> unsupported;
  for (int index : llvm::seq(graph.node_size()))
    if (std::string type = getQualifiedType(graph.node(index));
        !table.contains(type))
      unsupported[type].push_back(getNodeName(graph, index));
  if (unsupported.empty())
    return Error::success();
  std::string list;
  for (const auto &[type, nodes] : unsupported)
    list += "\n  " + type + ": " +
            formatNames(llvm::to_vector_of<StringRef>(nodes), 3);
  return makeError("the model uses unsupported ops; export it without them, or "
                   "cut them off with onnx.utils.extract_model:{0}",
                   list);
}

/// The file's own order wherever that is topological, as it should be.
static Expected<std::vector<int>> sortNodes(const GraphProto &graph) {
  llvm::StringMap<int> producers;
  for (int index : llvm::seq(graph.node_size()))
    for (const std::string &output : graph.node(index).output())
      if (!output.empty() && !producers.try_emplace(output, index).second)
        return makeError("two nodes produce tensor '{0}'", output);

  std::vector<int> waitingFor(graph.node_size());
  std::vector<SmallVector<int, 2>> readers(graph.node_size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int index : llvm::seq(graph.node_size())) {
    for (const std::string &input : graph.node(index).input())
      if (auto producer = producers.find(input); producer != producers.end()) {
        readers[producer->second].push_back(index);
        ++waitingFor[index];
      }
    if (waitingFor[index] == 0)
      ready.push(index);
  }

  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (int reader : readers[order.back()])
      if (--waitingFor[reader] == 0)
        ready.push(reader);
  }
  for (int index : llvm::seq(graph.node_size()))
    if (waitingFor[index] != 0)
      return makeError("the graph has a cycle at or before node '{0}'",
                       getNodeName(graph, index));
  return order;
}

static Expected<int64_t> getOpset(const ModelProto &model) {
  constexpr int64_t kOldestOpset = 7;
  for (const OperatorSetIdProto &opset : model.opset_import()) {
    if (!isStandardDomain(opset.domain()))
      continue;
    if (opset.version() < kOldestOpset)
      return makeError(
          "opset {0} is too old; upgrade the model to {1} or later "
          "with onnx.version_converter",
          opset.version(), kOldestOpset);
    return opset.version();
  }
  return makeError("the model declares no ONNX opset; export it again");
}

namespace {

class GraphImporter {
public:
  GraphImporter(GraphProto &graph, int64_t opset, StringRef path,
                ModuleOp module)
      : graph(graph),
        context{OpBuilder::atBlockEnd(module.getBody()), path, opset},
        builder(context.builder), fileLoc(module.getLoc()) {
    addElementwiseImporters(table);
    addLinearImporters(table);
    addQuantizedImporters(table);
    addShapeImporters(table);
    addSpatialImporters(table);
    for (TensorProto &initializer : *graph.mutable_initializer())
      initializers[initializer.name()] = &initializer;
  }

  Error run() {
    QO_TRY(checkAllSupported(graph, table));
    QO_ASSIGN(std::vector<int> order, sortNodes(graph));
    auto network = func::FuncOp::create(builder, fileLoc, "main",
                                        builder.getFunctionType({}, {}));
    builder.setInsertionPointToStart(network.addEntryBlock());

    SmallVector<DictionaryAttr> inputAttrs, outputAttrs;
    for (const ValueInfoProto &input : graph.input()) {
      // Old models list their weights as inputs too.
      if (initializers.contains(input.name()))
        continue;
      QO_ASSIGN(Type type, inContext("input '" + input.name() + "'",
                                     importType(input.type())));
      values[input.name()] = network.front().addArgument(type, fileLoc);
      inputAttrs.push_back(describePort(input, values[input.name()]));
    }
    for (int index : order) {
      std::string name = getNodeName(graph, index);
      QO_TRY(
          inContext("node '" + name + "' (" + graph.node(index).op_type() + ")",
                    importNode(*graph.mutable_node(index), name)));
    }
    SmallVector<Value> outputs;
    for (const ValueInfoProto &output : graph.output()) {
      QO_ASSIGN(outputs.emplace_back(),
                inContext("graph output", lookUp(output.name())));
      outputAttrs.push_back(describePort(output, outputs.back()));
    }
    if (outputs.empty())
      return makeError("the graph has no outputs");
    func::ReturnOp::create(builder, fileLoc, outputs);

    net::updateSignature(network);
    network.setAllArgAttrs(inputAttrs);
    network.setAllResultAttrs(outputAttrs);
    net::absorbCasts(network);
    net::assignNodeNames(network);
    return Error::success();
  }

private:
  Expected<Type> importType(const TypeProto &type) {
    if (!type.has_tensor_type())
      return makeError("only tensors are supported");
    if (!type.tensor_type().has_shape())
      return makeError("has no shape; export the model with one, in which "
                       "extents may be symbolic");
    QO_ASSIGN(ElementType elements,
              fromDataType(type.tensor_type().elem_type()));
    Shape shape;
    for (const auto &dim : type.tensor_type().shape().dim())
      shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0
                          ? dim.dim_value()
                          : kDynamic);
    QO_TRY(checkShape(shape));
    return RankedTensorType::get(
        shape, net::getPlainType(builder.getContext(), elements));
  }

  /// The name, and the declared extents unless the type of `value` tells them.
  DictionaryAttr describePort(const ValueInfoProto &port, Value value) {
    SmallVector<Attribute> dims;
    Shape shape;
    for (const auto &dim : port.type().tensor_type().shape().dim()) {
      shape.push_back(dim.has_dim_value() ? dim.dim_value() : kDynamic);
      if (dim.has_dim_value())
        dims.push_back(builder.getI64IntegerAttr(dim.dim_value()));
      else
        dims.push_back(builder.getStringAttr(dim.dim_param()));
    }
    Attributes attributes{{net::kNameAttr, builder.getStringAttr(port.name())}};
    ShapeRef actual = net::getTensorType(value).getShape();
    if (shape.size() == actual.size() && (!isStatic(shape) || shape != actual))
      attributes.emplace_back(net::kDimsAttr, builder.getArrayAttr(dims));
    return builder.getDictionaryAttr(attributes);
  }

  Expected<Value> lookUp(StringRef name) {
    if (auto found = values.find(name); found != values.end()) {
      if (!found->second)
        return makeError("tensor '{0}' is an optional output, such as pooling "
                         "indices or a dropout mask, which is not supported",
                         name);
      return found->second;
    }
    TensorProto *initializer = initializers.lookup(name);
    if (!initializer)
      return makeError("nothing produces tensor '{0}'", name);
    QO_ASSIGN(Value value, context.importTensor(*initializer, fileLoc, name));
    return values[name] = value;
  }

  Error importNode(NodeProto &node, const std::string &name) {
    const OpImporter &importer = table.at(getQualifiedType(node));
    SmallVector<Value> inputs;
    for (const std::string &input : node.input()) {
      inputs.emplace_back();
      if (!input.empty()) {
        QO_ASSIGN(inputs.back(), lookUp(input));
      }
    }
    if (inputs.size() > importer.maxInputs)
      return makeError("takes at most {0} inputs", importer.maxInputs);
    size_t required = importer.maxInputs == kVariadic
                          ? std::max(importer.minInputs, inputs.size())
                          : importer.minInputs;
    for (size_t index : llvm::seq(required))
      if (index >= inputs.size() || !inputs[index])
        return makeError("input {0} is missing", index);

    NodeReader reader(context, node, name, fileLoc, std::move(inputs));
    QO_ASSIGN(Value first, importer.import(reader));
    QO_TRY(reader.checkAllAttributesRead());
    SmallVector<Value> results{first};
    results.append(reader.moreOutputs);
    results.resize(node.output_size());
    for (auto [output, result] : llvm::zip_equal(node.output(), results))
      values[output] = result;
    if (auto producer = first.getDefiningOp<net::NodeOpInterface>();
        producer && first == reader.getInput(0))
      net::addFusedName(producer, name);
    return Error::success();
  }

  GraphProto &graph;
  ImportContext context;
  OpBuilder &builder;
  Location fileLoc;
  ImporterTable table;
  llvm::StringMap<TensorProto *> initializers;
  llvm::StringMap<Value> values;
};

} // namespace

Expected<OwningOpRef<ModuleOp>>
quantopt::importOnnx(StringRef bytes, StringRef path, MLIRContext &context) {
  ModelProto model;
  if (bytes.size() > INT_MAX ||
      !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !model.has_graph())
    return makeError("this is not an ONNX model, or it is truncated; export or "
                     "download it again");
  QO_ASSIGN(int64_t opset, getOpset(model));

  context.loadDialect<net::NetDialect>();
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(FileLineColLoc::get(&context, path, 0, 0));
  net::stampVersion(*module);
  NamedAttrList metadata;
  for (const StringStringEntryProto &entry : model.metadata_props())
    if (!entry.key().empty())
      metadata.set(entry.key(), StringAttr::get(&context, entry.value()));
  if (!metadata.empty())
    (*module)->setAttr(net::kMetadataAttr, metadata.getDictionary(&context));

  QO_TRY(GraphImporter(*model.mutable_graph(), opset, path, *module).run());
  return module;
}
