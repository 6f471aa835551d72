//===- InlineFunctions.cpp - Expands the calls of ONNX functions ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Graphs.h"
#include "quantopt/Support/Limits.h"
#include "llvm/ADT/StringMap.h"
#include <map>

using namespace quantopt;
using namespace quantopt::onnx;

using Nodes = google::protobuf::RepeatedPtrField<NodeProto>;

namespace {
/// Fits a copy of a function's nodes to one call.
class CallBinder {
public:
  CallBinder(const NodeProto &call, const FunctionProto &function,
             std::string prefix)
      : call(call), function(function), prefix(std::move(prefix)) {
    renamed[""] = "";
    for (auto [index, name] : llvm::enumerate(function.input()))
      renamed[name] = std::cmp_less(index, call.input_size())
                          ? call.input(static_cast<int>(index))
                          : "";
  }

  void bind(Nodes &nodes) {
    for (NodeProto &node : nodes) {
      for (std::string &name : *node.mutable_input())
        name = rename(name);
      for (std::string &name : *node.mutable_output())
        name = rename(name);
      auto attributes = std::exchange(*node.mutable_attribute(), {});
      for (AttributeProto &attribute : attributes) {
        if (attribute.has_g())
          bind(*attribute.mutable_g());
        const AttributeProto *value =
            attribute.has_ref_attr_name()
                ? findArgument(attribute.ref_attr_name())
                : &attribute;
        if (value)
          (*node.add_attribute() = *value).set_name(attribute.name());
      }
    }
  }

  std::string rename(const std::string &name) const {
    return renamed.contains(name) ? renamed.at(name) : prefix + name;
  }

private:
  void bind(GraphProto &graph) {
    for (auto *ports : {graph.mutable_input(), graph.mutable_output(),
                        graph.mutable_value_info()})
      for (ValueInfoProto &port : *ports)
        port.set_name(rename(port.name()));
    for (TensorProto &tensor : *graph.mutable_initializer())
      tensor.set_name(rename(tensor.name()));
    for (auto &sparse : *graph.mutable_sparse_initializer())
      sparse.mutable_values()->set_name(rename(sparse.values().name()));
    bind(*graph.mutable_node());
  }

  const AttributeProto *findArgument(StringRef name) const {
    for (const auto *list : {&call.attribute(), &function.attribute_proto()})
      for (const AttributeProto &attribute : *list)
        if (attribute.name() == name)
          return &attribute;
    return nullptr;
  }

  const NodeProto &call;
  const FunctionProto &function;
  std::string prefix;
  llvm::StringMap<std::string> renamed;
};

class Inliner {
public:
  explicit Inliner(const ModelProto &model) {
    for (const FunctionProto &function : model.functions())
      functions[{function.domain(), function.name(), function.overload()}] =
          &function;
  }

  Error expand(Nodes &nodes, unsigned depth) {
    QO_TRY(checkLimit(Limit::NestingDepth, depth));
    Nodes original = std::exchange(nodes, {});
    for (NodeProto &node : original) {
      if (auto found =
              functions.find({node.domain(), node.op_type(), node.overload()});
          found != functions.end()) {
        QO_TRY(expandCall(node, *found->second, nodes, depth));
        continue;
      }
      for (AttributeProto &attribute : *node.mutable_attribute())
        if (attribute.has_g())
          QO_TRY(expand(*attribute.mutable_g()->mutable_node(), depth + 1));
      nodes.Add()->Swap(&node);
    }
    return Error::success();
  }

private:
  Error expandCall(const NodeProto &call, const FunctionProto &function,
                   Nodes &into, unsigned depth) {
    if (llvm::is_contained(active, &function))
      return makeError("function '{0}' calls itself; a network cannot recurse",
                       function.name());
    numNodes += function.node_size() + 1;
    QO_TRY(checkLimit(Limit::Nodes, numNodes));
    if (call.input_size() > function.input_size() ||
        call.output_size() > function.output_size())
      return makeError(
          "a call of function '{0}' has too many inputs or outputs",
          function.name());
    std::string name = call.name().empty() ? function.name() : call.name();
    CallBinder binder(call, function,
                      llvm::formatv("{0}#{1}/", name, numNodes));
    Nodes body = function.node();
    binder.bind(body);
    for (auto [index, node] : llvm::enumerate(body))
      node.set_name(name + "/" +
                    (node.name().empty()
                         ? node.op_type() + "_" + std::to_string(index)
                         : node.name()));
    // Each output gets an Identity, since it may be an input or be named twice.
    for (auto [actual, formal] : llvm::zip(call.output(), function.output())) {
      if (actual.empty())
        continue;
      NodeProto &copy = *body.Add();
      copy.set_op_type("Identity");
      copy.set_name(name);
      copy.add_input(binder.rename(formal));
      copy.add_output(actual);
    }
    active.push_back(&function);
    QO_TRY(expand(body, depth + 1));
    active.pop_back();
    for (NodeProto &node : body)
      into.Add()->Swap(&node);
    return Error::success();
  }

  std::map<std::array<std::string, 3>, const FunctionProto *> functions;
  /// These functions are being inlined, from the outermost call inwards.
  SmallVector<const FunctionProto *> active;
  int64_t numNodes = 0;
};
} // namespace

Error onnx::inlineFunctions(ModelProto &model) {
  return Inliner(model).expand(*model.mutable_graph()->mutable_node(), 0);
}
