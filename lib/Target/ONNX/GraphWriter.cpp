//===- GraphWriter.cpp - Appending to an ONNX graph -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GraphWriter.h"

using namespace quantopt;
using namespace quantopt::onnx;

AttributeProto &NodeWriter::add(StringRef name,
                                AttributeProto::AttributeType type) {
  AttributeProto &attribute = *node.add_attribute();
  attribute.set_name(name.str());
  attribute.set_type(type);
  return attribute;
}

NodeWriter &NodeWriter::setInt(StringRef name, int64_t value) {
  add(name, AttributeProto::INT).set_i(value);
  return *this;
}

NodeWriter &NodeWriter::setInts(StringRef name,
                                std::optional<ShapeRef> values) {
  if (values && !values->empty())
    add(name, AttributeProto::INTS)
        .mutable_ints()
        ->Add(values->begin(), values->end());
  return *this;
}

NodeWriter &NodeWriter::setFloat(StringRef name, float value) {
  add(name, AttributeProto::FLOAT).set_f(value);
  return *this;
}

NodeWriter &NodeWriter::setString(StringRef name, StringRef value) {
  add(name, AttributeProto::STRING).set_s(value.str());
  return *this;
}

NodeWriter GraphWriter::addNode(StringRef opType, const llvm::Twine &name,
                                ArrayRef<std::string> inputs,
                                StringRef outputSuffix) {
  NodeProto &node = *graph.add_node();
  node.set_op_type(opType.str());
  node.set_name(nodeNames.claim(name));
  for (const std::string &input : inputs)
    node.add_input(input);
  node.add_output(tensorNames.claim(name + outputSuffix));
  renamed.try_emplace(node.output(0));
  return NodeWriter(node);
}

std::string GraphWriter::addInitializer(const llvm::Twine &name,
                                        const Tensor &tensor, bool asFourBit) {
  TensorProto &proto = *graph.add_initializer();
  proto.set_name(tensorNames.claim(name));
  writeTensor(tensor, asFourBit, proto);
  return proto.name();
}

void GraphWriter::addOutput(StringRef tensor, StringRef name) {
  if (tensor == name)
    return;
  auto found = renamed.find(tensor);
  if (found != renamed.end() && found->second.empty())
    found->second = name;
  else
    renamed[addNode("Identity", name, tensor.str()).getOutput()] = name;
}

void GraphWriter::moveAxesToInput(NodeProto &node) {
  auto &attributes = *node.mutable_attribute();
  auto axes = llvm::find_if(attributes, [](const AttributeProto &attribute) {
    return attribute.name() == "axes";
  });
  if (axes == attributes.end())
    return;
  Shape values(axes->ints().begin(), axes->ints().end());
  attributes.erase(axes);
  node.add_input(
      addInitializer(node.name() + ".axes", Tensor::vectorOf<int64_t>(values)));
}

int GraphWriter::finish() {
  auto rename = [&](std::string &tensor) {
    if (std::string name = renamed.lookup(tensor); !name.empty())
      tensor = name;
  };
  for (NodeProto &node : *graph.mutable_node()) {
    llvm::for_each(*node.mutable_input(), rename);
    llvm::for_each(*node.mutable_output(), rename);
    // Of all that we write, only reductions are spelled differently later on.
    if (node.op_type() == "ReduceSum" ||
        (opset >= 18 && node.op_type().starts_with("Reduce")))
      moveAxesToInput(node);
  }
  return opset;
}
