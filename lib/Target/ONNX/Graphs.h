//===- Graphs.h - Works on ONNX graphs --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QUANTOPT_LIB_TARGET_ONNX_GRAPHS_H
#define QUANTOPT_LIB_TARGET_ONNX_GRAPHS_H

#include "Tensors.h"

namespace quantopt::onnx {

/// `llvm::erase_if` for a repeated field.
template <typename Field, typename Predicate>
void eraseIf(Field &field, Predicate predicate) {
  field.erase(llvm::remove_if(field, predicate), field.end());
}

bool isStandardDomain(StringRef domain);

/// The key of a node in the importer table.
std::string getQualifiedType(const NodeProto &node);

std::string getNodeName(const GraphProto &graph, int index);

/// The graphs among the attributes of `node`.
SmallVector<GraphProto *> getGraphs(NodeProto &node);

/// The tensors that the graphs in `node` read from outside.
SmallVector<std::string> getCaptures(const NodeProto &node);

/// Those, and its inputs.
SmallVector<std::string> getReads(const NodeProto &node);

/// Makes `outputs`, unless there are none, those of `graph`, and drops the
/// nodes that they do not need. Each of `inputs` whose type the graph declares
/// becomes an input. The others keep their producers, which tell their types.
Error cutGraph(GraphProto &graph, ArrayRef<std::string> inputs,
               ArrayRef<std::string> outputs);

/// The file's own order wherever that is topological, as it should be.
Expected<std::vector<int>> sortNodes(const GraphProto &graph);

/// Makes the sparse initializers and constants dense, in nested graphs too.
Error expandSparseTensors(GraphProto &graph, StringRef modelPath);

/// Replaces each call of one of the model's functions by its nodes.
Error inlineFunctions(ModelProto &model);

} // namespace quantopt::onnx

#endif // QUANTOPT_LIB_TARGET_ONNX_GRAPHS_H
