//===- GraphImporter.h - Imports nodes in order -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_GRAPHIMPORTER_H
#define QUANTOPT_LIB_TARGET_ONNX_GRAPHIMPORTER_H

#include "NodeReader.h"

namespace quantopt::onnx {

/// Imports one graph, which sees the tensors of the graphs around it.
class GraphImporter {
public:
  /// The graph's ops go to the end of the builder's present block.
  GraphImporter(GraphProto &graph, ImportContext &context);
  GraphImporter(const GraphImporter &) = delete;
  ~GraphImporter() { context.scope = outer; }

  bool isInitializer(StringRef name) const {
    return initializers.contains(name);
  }
  void define(StringRef name, Value value) { values[name] = value; }

  /// Whether `tensor` is an output of the whole model.
  bool givesResult(StringRef tensor) const;
  /// Whether the first extent of an input of the whole model is open.
  bool hasOpenBatch() const;

  /// Returns the graph's outputs.
  Expected<SmallVector<Value>> run();

  Expected<Value> lookUp(StringRef name);

private:
  Error importNode(NodeProto &node, const std::string &name);
  Expected<SmallVector<Value>>
  tryKnown(NodeProto &node, const std::string &name, ArrayRef<Value> inputs);
  /// Keeps the node as an opaque composite. `reason` says why.
  Expected<SmallVector<Value>> passThrough(NodeProto &node,
                                           const std::string &name,
                                           SmallVector<Value> inputs,
                                           StringRef reason);
  Expected<mlir::Type> getDeclaredType(StringRef tensor) const;

  GraphProto &graph;
  ImportContext &context;
  GraphImporter *outer;
  mlir::Block *block;
  llvm::StringMap<TensorProto *> initializers;
  llvm::StringMap<Value> values;
  llvm::StringMap<const TypeProto *> declared;
  /// This holds the names of the tensors that a node reads or the graph
  /// returns.
  llvm::StringSet<> read;
};

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_GRAPHIMPORTER_H
