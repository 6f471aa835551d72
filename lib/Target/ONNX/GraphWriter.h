//===- GraphWriter.h - Appending to an ONNX graph -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_GRAPHWRITER_H
#define QUANTOPT_LIB_TARGET_ONNX_GRAPHWRITER_H

#include "Tensors.h"
#include "quantopt/Support/Names.h"

namespace quantopt::onnx {

/// Sets the attributes of one node.
class NodeWriter {
public:
  explicit NodeWriter(NodeProto &node) : node(node) {}

  NodeWriter &setInt(StringRef name, int64_t value);
  NodeWriter &setInts(StringRef name, std::optional<ShapeRef> values);
  NodeWriter &setFloat(StringRef name, float value);
  NodeWriter &setString(StringRef name, StringRef value);

  const std::string &getOutput() const { return node.output(0); }

private:
  AttributeProto &add(StringRef name, AttributeProto::AttributeType type);

  NodeProto &node;
};

/// Keeps names unique and tracks the opset that the nodes need.
class GraphWriter {
public:
  explicit GraphWriter(GraphProto &graph) : graph(graph) {}

  /// Keeps generated tensors off the name of an input or output.
  void reserveTensorName(StringRef name) { tensorNames.reserve(name); }
  void requireOpset(int version) { opset = std::max(opset, version); }

  /// Adds a node with one output, which is called `name` + `outputSuffix`.
  NodeWriter addNode(StringRef opType, const llvm::Twine &name,
                     ArrayRef<std::string> inputs,
                     StringRef outputSuffix = "_output");
  std::string addInitializer(const llvm::Twine &name, const Tensor &tensor,
                             bool asFourBit = false);
  /// Makes `tensor` available under the reserved name of a graph output.
  void addOutput(StringRef tensor, StringRef name);

  /// Applies what had to wait for the last node, and returns the opset.
  int finish();

private:
  void moveAxesToInput(NodeProto &node);

  GraphProto &graph;
  NameUniquer nodeNames;
  NameUniquer tensorNames;
  /// The node outputs, each with its new name if it is a graph output.
  llvm::StringMap<std::string> renamed;
  /// The first with per-axis quantization.
  int opset = 13;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_GRAPHWRITER_H
