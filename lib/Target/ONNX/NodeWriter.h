//===- NodeWriter.h - Sets the attributes of one node -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_NODEWRITER_H
#define QUANTOPT_LIB_TARGET_ONNX_NODEWRITER_H

#include "Tensors.h"

namespace quantopt::onnx {

/// The names of tensors.
using Names = SmallVector<std::string, 1>;

class NodeWriter {
public:
  explicit NodeWriter(NodeProto &node) : node(node) {}

  NodeWriter &setInt(StringRef name, int64_t value) {
    add(name, AttributeProto::INT).set_i(value);
    return *this;
  }
  NodeWriter &setInts(StringRef name, std::optional<ShapeRef> values) {
    if (values && !values->empty())
      add(name, AttributeProto::INTS)
          .mutable_ints()
          ->Add(values->begin(), values->end());
    return *this;
  }
  NodeWriter &setFloat(StringRef name, float value) {
    add(name, AttributeProto::FLOAT).set_f(value);
    return *this;
  }
  NodeWriter &setFloats(StringRef name, std::optional<ArrayRef<float>> values) {
    if (values)
      add(name, AttributeProto::FLOATS)
          .mutable_floats()
          ->Add(values->begin(), values->end());
    return *this;
  }
  NodeWriter &setString(StringRef name, StringRef value) {
    add(name, AttributeProto::STRING).set_s(value.str());
    return *this;
  }
  NodeWriter &setStrings(StringRef name, ArrayRef<StringRef> values) {
    AttributeProto &attribute = add(name, AttributeProto::STRINGS);
    for (StringRef value : values)
      attribute.add_strings(value.str());
    return *this;
  }
  NodeWriter &setGraph(StringRef name, GraphProto &&graph) {
    add(name, AttributeProto::GRAPH).mutable_g()->Swap(&graph);
    return *this;
  }

  const std::string &getOutput(int index = 0) const {
    return node.output(index);
  }
  Names getOutputs() const {
    return Names(node.output().begin(), node.output().end());
  }

private:
  friend class GraphWriter;

  AttributeProto &add(StringRef name, AttributeProto::AttributeType type) {
    AttributeProto &attribute = *node.add_attribute();
    attribute.set_name(name.str());
    attribute.set_type(type);
    return attribute;
  }

  NodeProto &node;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_NODEWRITER_H
