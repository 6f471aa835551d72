//===- GraphImporter.cpp - Imports nodes in order -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GraphImporter.h"
#include "Annotations.h"
#include "ImportForeign.h"

#include "Graphs.h"
#include "quantopt/Dialect/Net/IR/CutNames.h"
#include "quantopt/Dialect/Net/IR/NetInterfaces.h"
#include "quantopt/Dialect/Net/IR/Network.h"

using namespace mlir;
using namespace quantopt;
using namespace quantopt::onnx;

GraphImporter::GraphImporter(GraphProto &graph, ImportContext &context)
    : graph(graph), context(context), outer(std::exchange(context.scope, this)),
      block(context.builder.getInsertionBlock()) {
  for (TensorProto &initializer : *graph.mutable_initializer())
    initializers[initializer.name()] = &initializer;
  for (const ValueInfoProto &port :
       llvm::concat<const ValueInfoProto>(graph.value_info(), graph.output()))
    if (port.has_type())
      declared.try_emplace(port.name(), &port.type());
  for (const ValueInfoProto &output : graph.output())
    read.insert(output.name());
  for (const NodeProto &node : graph.node())
    read.insert_range(getReads(node));
}

bool GraphImporter::givesResult(StringRef tensor) const {
  return !outer &&
         llvm::any_of(graph.output(), [&](const ValueInfoProto &port) {
           return port.name() == tensor;
         });
}

bool GraphImporter::hasOpenBatch() const {
  if (outer)
    return outer->hasOpenBatch();
  return llvm::any_of(graph.input(), [](const ValueInfoProto &port) {
    Shape shape = readExtents(port.type());
    return !shape.empty() && isDynamic(shape.front());
  });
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
  if (Value found = values.lookup(name))
    return found;
  TensorProto *initializer = initializers.lookup(name);
  if (!initializer)
    return outer ? outer->lookUp(name)
                 : makeError("nothing produces tensor '{0}'", name);
  OpBuilder::InsertionGuard guard(context.builder);
  context.builder.setInsertionPointToEnd(block);
  QO_ASSIGN(Value value, isForeignType(initializer->data_type())
                             ? createForeignConstant(context, *initializer)
                             : context.importTensor(*initializer, name));
  return values[name] = value;
}

Expected<Type> GraphImporter::getDeclaredType(StringRef tensor) const {
  const TypeProto *type = declared.lookup(tensor);
  return readType(type ? *type : TypeProto(), context.builder.getContext());
}

Expected<SmallVector<Value>> GraphImporter::tryKnown(NodeProto &node,
                                                     const std::string &name,
                                                     ArrayRef<Value> inputs) {
  auto importer = context.importers.find(getQualifiedType(node));
  if (importer == context.importers.end())
    return unsupported("quant-opt does not know {0}", getQualifiedType(node));
  QO_ASSIGN(Type result, getDeclaredType(node.output(0)));
  QO_ASSIGN(Value product,
            importOnUnknown(context, node, name, inputs, result));
  if (product)
    return SmallVector<Value>{product};
  if (!llvm::all_of(inputs, [](Value input) {
        return !input || net::isHeld(input.getType());
      }))
    return unsupported(
        "an operand is of unknown type, or is no tensor of numbers");
  // Importing a nested graph takes its weights out of it. The original must
  // stay whole, in case the node is passed through.
  std::optional<NodeProto> copy;
  if (!getGraphs(node).empty())
    copy = node;
  QO_ASSIGN(SmallVector<Value> results,
            importKnown(context, importer->second, copy ? *copy : node, name,
                        inputs));
  for (auto [index, output, value] : llvm::enumerate(node.output(), results))
    if (!value && !output.empty() && read.contains(output))
      return unsupported("output {0} is not supported", index);
  return results;
}

Expected<SmallVector<Value>>
GraphImporter::passThrough(NodeProto &node, const std::string &name,
                           SmallVector<Value> inputs, StringRef reason) {
  for (const std::string &capture : getCaptures(node)) {
    QO_ASSIGN(inputs.emplace_back(), lookUp(capture));
  }
  SmallVector<Type> types;
  for (const std::string &output : node.output())
    if (!output.empty()) {
      QO_ASSIGN(types.emplace_back(), getDeclaredType(output));
    }
  return createOpaque(context, node, name, inputs, types, reason);
}

Error GraphImporter::importNode(NodeProto &node, const std::string &name) {
  if (llvm::all_of(node.output(), std::mem_fn(&std::string::empty)))
    return makeError("has no output");
  SmallVector<Value> inputs;
  for (const std::string &input : node.input()) {
    inputs.emplace_back();
    if (!input.empty()) {
      QO_ASSIGN(inputs.back(), lookUp(input));
    }
  }
  // The ops that a failed attempt leaves behind are dead, and are erased later.
  Expected<SmallVector<Value>> results = tryKnown(node, name, inputs);
  if (results.errorIsA<Unsupported>())
    results = passThrough(node, name, inputs, toString(results.takeError()));
  QO_TRY(results.takeError());
  for (auto [output, result] : llvm::zip(node.output(), *results)) {
    values[output] = result;
    if (Operation *op = result ? result.getDefiningOp() : nullptr;
        op && net::isNode(op) && op->getNumResults() == 1 &&
        net::getCutName(op).empty())
      net::setCutName(op, output);
  }
  return Error::success();
}
