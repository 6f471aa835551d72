//===- GraphImporter.cpp - Imports nodes in order -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GraphImporter.h"

#include "Graphs.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

Shape onnx::readExtents(const TypeProto &type) {
  Shape shape;
  for (const auto &dim : type.tensor_type().shape().dim())
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0
                        ? dim.dim_value()
                        : kDynamic);
  return shape;
}

GraphImporter::GraphImporter(GraphProto &graph, ImportContext &context)
    : graph(graph), context(context), outer(std::exchange(context.scope, this)),
      block(context.builder.getInsertionBlock()) {
  for (TensorProto &initializer : *graph.mutable_initializer())
    initializers[initializer.name()] = &initializer;
}

Expected<SmallVector<Value>> GraphImporter::run() {
  QO_ASSIGN(std::vector<int> order, sortNodes(graph));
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
  }
  if (outputs.empty())
    return makeError("the graph has no outputs");
  return outputs;
}

Expected<Value> GraphImporter::lookUp(StringRef name) {
  if (auto found = values.find(name); found != values.end()) {
    if (!found->second)
      return makeError("tensor '{0}' is an optional output, such as pooling "
                       "indices, which is not supported",
                       name);
    return found->second;
  }
  TensorProto *initializer = initializers.lookup(name);
  if (!initializer)
    return outer ? outer->lookUp(name)
                 : makeError("nothing produces tensor '{0}'", name);
  OpBuilder::InsertionGuard guard(context.builder);
  context.builder.setInsertionPointToEnd(block);
  QO_ASSIGN(Value value, context.importTensor(*initializer, context.loc, name));
  return values[name] = value;
}

Error GraphImporter::importNode(NodeProto &node, const std::string &name) {
  const OpImporter &importer = context.importers.at(getQualifiedType(node));
  if (node.output_size() == 0)
    return makeError("has no output");
  SmallVector<Value> inputs;
  for (const std::string &input : node.input()) {
    inputs.emplace_back();
    if (!input.empty()) {
      QO_ASSIGN(inputs.back(), lookUp(input));
    }
  }
  if (inputs.size() > importer.maxInputs)
    return makeError("takes at most {0} inputs", importer.maxInputs);
  size_t required = importer.maxInputs == kVariadic && importer.minInputs != 0
                        ? std::max(importer.minInputs, inputs.size())
                        : importer.minInputs;
  for (size_t index : llvm::seq(required))
    if (index >= inputs.size() || !inputs[index])
      return makeError("input {0} is missing", index);

  NodeReader reader(context, node, name, context.loc, std::move(inputs));
  QO_ASSIGN(Value first, importer.import(reader));
  QO_TRY(reader.checkAttributes());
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
