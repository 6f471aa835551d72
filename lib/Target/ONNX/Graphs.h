//===- Graphs.h - Works on ONNX graphs --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_GRAPHS_H
#define QUANTOPT_LIB_TARGET_ONNX_GRAPHS_H

#include "Tensors.h"

namespace quantopt::onnx {

/// Works like `llvm::erase_if` on a repeated field.
template <typename Field, typename Predicate>
void eraseIf(Field &field, Predicate predicate) {
  field.erase(llvm::remove_if(field, predicate), field.end());
}

bool isStandardDomain(StringRef domain);

/// Returns the key of a node in the importer table.
std::string getQualifiedType(const NodeProto &node);

std::string getNodeName(const GraphProto &graph, int index);

/// Returns the graphs among the attributes of `node`.
SmallVector<GraphProto *> getGraphs(NodeProto &node);

/// Returns the tensors that the graphs in `node` read from outside.
SmallVector<std::string> getCaptures(const NodeProto &node);

/// Returns the captures and the inputs of `node`.
SmallVector<std::string> getReads(const NodeProto &node);

/// Replaces the graph's outputs with `outputs`, if any are given, and drops the
/// nodes that are then dead. Each of `inputs` whose shape the graph declares
/// becomes an input. The others keep their producers, so that the importer can
/// infer their types.
Error cutGraph(GraphProto &graph, ArrayRef<std::string> inputs,
               ArrayRef<std::string> outputs);

/// Returns the nodes' indices in topological order. A file that is sorted
/// already keeps its order.
Expected<std::vector<int>> sortNodes(const GraphProto &graph);

/// Makes the sparse initializers and constants dense, in nested graphs too.
Error expandSparseTensors(GraphProto &graph, StringRef modelPath);

/// Replaces each call of one of the model's functions by its nodes.
Error inlineFunctions(ModelProto &model);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_GRAPHS_H
