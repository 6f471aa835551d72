//===- Graphs.cpp - The names, reads and order of ONNX nodes --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Graphs.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringSet.h"

#include <queue>

using namespace quantopt;
using namespace quantopt::onnx;

bool onnx::isStandardDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

std::string onnx::getQualifiedType(const NodeProto &node) {
  return isStandardDomain(node.domain()) ? node.op_type()
                                         : node.domain() + "." + node.op_type();
}

std::string onnx::getNodeName(const GraphProto &graph, int index) {
  const NodeProto &node = graph.node(index);
  return node.name().empty() ? node.op_type() + "_" + std::to_string(index)
                             : node.name();
}

SmallVector<GraphProto *> onnx::getGraphs(NodeProto &node) {
  SmallVector<GraphProto *> graphs;
  for (AttributeProto &attribute : *node.mutable_attribute()) {
    if (attribute.has_g())
      graphs.push_back(attribute.mutable_g());
    llvm::append_range(graphs,
                       llvm::make_pointer_range(*attribute.mutable_graphs()));
  }
  return graphs;
}

SmallVector<std::string> onnx::getCaptures(const NodeProto &node) {
  SmallVector<std::string> captures;
  llvm::StringSet<> seen{""};
  for (const GraphProto *graph : getGraphs(const_cast<NodeProto &>(node))) {
    llvm::StringSet<> own;
    for (const ValueInfoProto &input : graph->input())
      own.insert(input.name());
    for (const TensorProto &tensor : graph->initializer())
      own.insert(tensor.name());
    for (const NodeProto &inner : graph->node())
      own.insert_range(inner.output());
    auto read = [&](const std::string &name) {
      if (!own.contains(name) && seen.insert(name).second)
        captures.push_back(name);
    };
    for (const NodeProto &inner : graph->node())
      llvm::for_each(getReads(inner), read);
    for (const ValueInfoProto &output : graph->output())
      read(output.name());
  }
  return captures;
}

SmallVector<std::string> onnx::getReads(const NodeProto &node) {
  SmallVector<std::string> names = getCaptures(node);
  llvm::append_range(names, node.input());
  return names;
}

Expected<std::vector<int>> onnx::sortNodes(const GraphProto &graph) {
  llvm::StringSet<> given;
  for (const TensorProto &tensor : graph.initializer())
    if (!given.insert(tensor.name()).second)
      return makeError("two initializers are named '{0}'", tensor.name());
  for (const ValueInfoProto &input : graph.input())
    given.insert(input.name());

  llvm::StringMap<int> producers;
  for (int index : llvm::seq(graph.node_size()))
    for (const std::string &output : graph.node(index).output())
      if (!output.empty() && (given.contains(output) ||
                              !producers.try_emplace(output, index).second))
        return makeError(
            "node '{0}' produces tensor '{1}', which exists already",
            getNodeName(graph, index), output);

  std::vector<int> waitingFor(graph.node_size());
  std::vector<SmallVector<int, 2>> readers(graph.node_size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int index : llvm::seq(graph.node_size())) {
    for (StringRef input : getReads(graph.node(index)))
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
