//===- CutGraph.cpp - Cuts an ONNX graph at named tensors -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Graphs.h"
#include "quantopt/Support/Names.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace quantopt;
using namespace quantopt::onnx;

static Error checkNames(const GraphProto &graph, StringRef key,
                        ArrayRef<std::string> names) {
  SmallVector<StringRef> tensors;
  for (const ValueInfoProto &input : graph.input())
    tensors.push_back(input.name());
  for (const NodeProto &node : graph.node())
    llvm::append_range(tensors, node.output());
  for (const std::string &name : names) {
    if (llvm::count(names, name) > 1)
      return makeError("'{0}' names '{1}' twice", key, name);
    if (!name.empty() && llvm::is_contained(tensors, name))
      continue;
    for (const NodeProto &node : graph.node())
      if (node.name() == name && node.output_size() != 0)
        return makeError("'{0}': '{1}' is a node; name its tensor, '{2}'", key,
                         name, node.output(0));
    return makeError("'{0}': no tensor is named '{1}'{2}", key, name,
                     suggestNearest(name, tensors, 3));
  }
  return Error::success();
}

static ValueInfoProto describe(const GraphProto &graph,
                               const std::string &name) {
  for (const auto *ports :
       {&graph.input(), &graph.output(), &graph.value_info()})
    for (const ValueInfoProto &port : *ports)
      if (port.name() == name)
        return port;
  ValueInfoProto port;
  port.set_name(name);
  return port;
}

static void makeInput(GraphProto &graph, const ValueInfoProto &port) {
  auto isSame = [&](const auto &other) { return other.name() == port.name(); };
  eraseIf(*graph.mutable_initializer(), isSame);
  eraseIf(*graph.mutable_input(), isSame);
  *graph.add_input() = port;
  for (NodeProto &node : *graph.mutable_node())
    llvm::replace(*node.mutable_output(), port.name(), std::string());
}

Error onnx::cutGraph(GraphProto &graph, ArrayRef<std::string> inputs,
                     ArrayRef<std::string> outputs) {
  if (inputs.empty() && outputs.empty())
    return Error::success();
  QO_TRY(checkNames(graph, "inputs", inputs));
  QO_TRY(checkNames(graph, "outputs", outputs));
  // An unnamed node is named after its position, which is about to change.
  for (int index : llvm::seq(graph.node_size()))
    graph.mutable_node(index)->set_name(getNodeName(graph, index));

  for (const std::string &name : inputs)
    if (ValueInfoProto port = describe(graph, name);
        port.type().tensor_type().has_shape())
      makeInput(graph, port);
  if (!outputs.empty()) {
    auto ports = llvm::map_to_vector<0>(outputs, [&](const std::string &name) {
      return describe(graph, name);
    });
    graph.mutable_output()->Assign(ports.begin(), ports.end());
  }

  QO_ASSIGN(std::vector<int> order, sortNodes(graph));
  llvm::StringSet<> needed;
  needed.insert_range(inputs);
  for (const ValueInfoProto &output : graph.output())
    needed.insert(output.name());
  auto isNeeded = [&](const NodeProto &node) {
    return llvm::any_of(node.output(), [&](StringRef name) {
      return !name.empty() && needed.contains(name);
    });
  };
  for (int index : llvm::reverse(order))
    if (isNeeded(graph.node(index)))
      needed.insert_range(getReads(graph.node(index)));
  eraseIf(*graph.mutable_node(), std::not_fn(isNeeded));
  eraseIf(*graph.mutable_input(), [&](const ValueInfoProto &input) {
    return !needed.contains(input.name());
  });
  return Error::success();
}
