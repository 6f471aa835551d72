//===- Import.cpp - Reads an ONNX model -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GraphImporter.h"
#include "Graphs.h"
#include "ModelParser.h"
#include "quantopt/Dialect/Net/IR/NetDialect.h"
#include "quantopt/Dialect/Net/IR/Network.h"
#include "quantopt/Dialect/Net/Transforms/Cleanup.h"
#include "quantopt/Support/Limits.h"
#include "quantopt/Support/Names.h"
#include "quantopt/Target/ONNX/ONNX.h"

#include <map>

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

using NodesByType = std::map<std::string, std::vector<std::string>>;

static ImporterTable makeImporters() {
  ImporterTable table;
  for (auto add :
       {addAttentionImporters, addControlImporters, addEinsumImporter,
        addElementwiseImporters, addIndexImporters, addLinearImporters,
        addNormImporters, addQuantizedImporters, addRecurrentImporters,
        addReduceImporters, addShapeImporters, addSpatialImporters})
    add(table);
  return table;
}

std::vector<std::string> quantopt::getSupportedOnnxOps() {
  ImporterTable table = makeImporters();
  std::vector<std::string> names(table.keys().begin(), table.keys().end());
  llvm::sort(names);
  return names;
}

static void findUnsupported(const GraphProto &graph, const ImporterTable &table,
                            NodesByType &unsupported) {
  for (int index : llvm::seq(graph.node_size())) {
    if (std::string type = getQualifiedType(graph.node(index));
        !table.contains(type))
      unsupported[type].push_back(getNodeName(graph, index));
    for (const AttributeProto &attribute : graph.node(index).attribute())
      findUnsupported(attribute.g(), table, unsupported);
  }
}

static Error checkAllSupported(const GraphProto &graph,
                               const ImporterTable &table) {
  NodesByType unsupported;
  findUnsupported(graph, table, unsupported);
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

static Expected<int64_t> getOpset(const ModelProto &model) {
  constexpr int64_t kOldestOpset = 7;
  for (const OperatorSetIdProto &opset : model.opset_import()) {
    if (!isStandardDomain(opset.domain()))
      continue;
    if (opset.version() < kOldestOpset)
      return makeError("opset {0} is too old; upgrade the model to {1} or "
                       "later with onnx.version_converter",
                       opset.version(), kOldestOpset);
    return opset.version();
  }
  if (model.functions_size() != 0)
    for (const OperatorSetIdProto &opset : model.functions(0).opset_import())
      if (isStandardDomain(opset.domain()))
        return opset.version();
  return makeError("the model declares no ONNX opset; export it again");
}

static Expected<Type> importType(const TypeProto &type, MLIRContext *context) {
  if (!type.has_tensor_type())
    return makeError("only tensors are supported");
  if (!type.tensor_type().has_shape())
    return makeError("has no shape; export the model with one, in which "
                     "extents may be symbolic");
  QO_ASSIGN(ElementType elements, fromDataType(type.tensor_type().elem_type()));
  Shape shape = readExtents(type);
  QO_TRY(checkLimits({elements, shape}));
  return RankedTensorType::get(shape, net::getPlainType(context, elements));
}

/// The name, and the declared extents unless the type of `value` tells them.
static DictionaryAttr describePort(const ValueInfoProto &port, Value value) {
  Builder builder(value.getContext());
  SmallVector<Attribute> dims;
  for (const auto &dim : port.type().tensor_type().shape().dim()) {
    if (dim.has_dim_value())
      dims.push_back(builder.getI64IntegerAttr(dim.dim_value()));
    else
      dims.push_back(builder.getStringAttr(dim.dim_param()));
  }
  Attributes attributes{{net::kNameAttr, builder.getStringAttr(port.name())}};
  Shape shape = readExtents(port.type());
  ShapeRef actual = net::getTensorType(value).getShape();
  if (shape.size() == actual.size() && (!isStatic(shape) || shape != actual))
    attributes.emplace_back(net::kDimsAttr, builder.getArrayAttr(dims));
  return builder.getDictionaryAttr(attributes);
}

static Error importNetwork(GraphProto &graph, ImportContext &context) {
  QO_TRY(checkAllSupported(graph, context.importers));
  OpBuilder &builder = context.builder;
  auto network = func::FuncOp::create(builder, context.loc, "main",
                                      builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(network.addEntryBlock());
  GraphImporter importer(graph, context);
  SmallVector<DictionaryAttr> inputAttrs, outputAttrs;
  for (const ValueInfoProto &input : graph.input()) {
    // Old models list their weights as inputs too.
    if (importer.isInitializer(input.name()))
      continue;
    QO_ASSIGN(Type type,
              inContext("input '" + input.name() + "'",
                        importType(input.type(), builder.getContext())));
    Value argument = network.front().addArgument(type, context.loc);
    importer.define(input.name(), argument);
    inputAttrs.push_back(describePort(input, argument));
  }
  network.setType(
      builder.getFunctionType(network.front().getArgumentTypes(), {}));
  network.setAllArgAttrs(inputAttrs);

  QO_ASSIGN(SmallVector<Value> outputs, importer.run());
  for (auto [port, output] : llvm::zip_equal(graph.output(), outputs))
    outputAttrs.push_back(describePort(port, output));
  func::ReturnOp::create(builder, context.loc, outputs);
  net::updateSignature(network);
  network.setAllResultAttrs(outputAttrs);
  QO_TRY(net::checkSignature(network));
  net::absorbCasts(network);
  net::assignNodeNames(network);
  return verifyQuietly(network);
}

Expected<OwningOpRef<ModuleOp>> quantopt::importOnnx(StringRef bytes,
                                                     StringRef path,
                                                     MLIRContext &context,
                                                     InputReader readInput) {
  ModelProto model;
  QO_TRY(parseModel(bytes, model, context.isMultithreadingEnabled() ? 0 : 1));
  QO_ASSIGN(int64_t opset, getOpset(model));
  QO_TRY(inlineFunctions(model));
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
  ImportContext state{OpBuilder::atBlockEnd(module->getBody()),
                      module->getLoc(),
                      path,
                      opset,
                      makeImporters(),
                      readInput};
  QO_TRY(importNetwork(*model.mutable_graph(), state));
  return module;
}
